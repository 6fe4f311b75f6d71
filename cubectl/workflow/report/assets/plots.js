// Plots that zoom by mouse, touch and keyboard, and those of memory and of a kernel's launches.

const colours = new Map();
addEventListener("theme", () => colours.clear());

// The style sheet has all colours, and a canvas cannot read it.
function colour(name) {
  if (!colours.has(name)) {
    const probe = document.body.appendChild(make("i", { className: `key c-${name}` }));
    colours.set(name, getComputedStyle(probe).backgroundColor);
    probe.remove();
  }
  return colours.get(name);
}

function showTip(words, { clientX, clientY } = {}) {
  const tip = Object.assign(byId("tip"), { hidden: !words, textContent: words });
  tip.style.left = `${Math.max(Math.min(clientX + 12, innerWidth - tip.offsetWidth - 20), 0)}px`;
  tip.style.top = `${clientY + 16}px`;
}

function timeTicks(_, ticks) {
  const [unit, scale] = [["s", 1e9], ["ms", 1e6], ["µs", 1e3]].find(
    ([, least]) => ticks.at(-1) >= least,
  ) ?? ["ns", 1];
  return ticks.map((ns) => (ns ? `${Number((ns / scale).toFixed(9))}${unit}` : "0"));
}

const axis = (options) => ({
  font: "11px system-ui, sans-serif",
  stroke: () => colour("muted"),
  grid: { stroke: () => colour("rule"), width: 1 },
  ticks: { show: false },
  gap: 4,
  ...options,
});
const xAxis = (options) => axis({ size: 24, space: 80, ...options });
const WHOLE_NUMBERS = [...Array(12).keys()].flatMap((n) => [1, 2, 5].map((m) => m * 10 ** n));

// `at(x, y)` finds what lies at some pixels, as its `words` and a way to `pick` it.
// `keys` are more than those that zoom. `least` is the narrowest view.
function explorable(box, options, values, { whole, least = 10, at = () => null, keys = {} }) {
  const LEAST_DRAG = 8;
  const shape = { width: box.clientWidth, height: 150, padding: [8, 24, 0, 0] };
  const plain = { legend: { show: false }, cursor: { show: false }, select: { show: true } };
  const scales = { ...options.scales, x: { time: false, min: whole[0], max: whole[1] } };
  const plot = (box.plot = new uPlot({ ...shape, ...plain, ...options, scales }, values, box));
  const view = () => [plot.scales.x.min, plot.scales.x.max];
  const width = () => view()[1] - view()[0];

  plot.whole = whole;
  plot.show = (from, to) => {
    const [low, high] = plot.whole;
    const span = Math.min(Math.max(to - from, least), high - low);
    const min = Math.min(Math.max((from + to - span) / 2, low), high - span);
    plot.batch(() => plot.setScale("x", { min, max: min + span }));
  };
  plot.reveal = (from, to) => {
    const middle = (from + to) / 2;
    if (to < view()[0] || from > view()[1]) plot.show(middle - width() / 2, middle + width() / 2);
  };
  const pan = (share) => plot.show(...view().map((x) => x + share * width()));
  const zoom = (factor, centre) => {
    const isSeen = plot.centre >= view()[0] && plot.centre <= view()[1];
    centre ??= isSeen ? plot.centre : view()[0] + width() / 2;
    plot.show(...view().map((x) => centre + (x - centre) / factor));
  };
  const tools = [
    ["‹", "Earlier", "[", () => pan(-0.5)],
    ["›", "Later", "]", () => pan(0.5)],
    ["−", "Zoom out", "-", () => zoom(0.5)],
    ["+", "Zoom in", "+", () => zoom(2)],
    ["Fit", "Fit", "0", () => plot.show(...plot.whole)],
  ];
  const buttons = tools.map(([text, ariaLabel, key, onclick]) => {
    keys[key] = onclick;
    return make("button", { ariaLabel, title: `${ariaLabel} (${key})`, onclick, tabIndex: -1 }, text);
  });
  box.prepend(make("div", { className: "tools" }, buttons));
  box.addEventListener("keydown", (event) => {
    const act = keys[event.key === "=" ? "+" : event.key];
    if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    act();
  });

  // One pointer picks, or drags out what to zoom to. Two pinch.
  const over = plot.over;
  const held = new Map();
  let gesture = "tap";
  const pixels = (event) => {
    const { left, top } = over.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  };
  const mark = (left, right) =>
    plot.setSelect({ left, width: right - left, top: 0, height: over.clientHeight }, false);
  const sorted = (...numbers) => numbers.sort((a, b) => a - b);
  over.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    const [x] = pixels(event);
    held.set(event.pointerId, { from: x, x, value: plot.posToVal(x, "x") });
    gesture = held.size > 1 ? "pinch" : "tap";
    over.setPointerCapture(event.pointerId);
  });
  over.addEventListener("pointermove", (event) => {
    const [x, y] = pixels(event);
    const pointer = held.get(event.pointerId);
    showTip(pointer ? "" : at(x, y)?.words, event);
    if (!pointer) return;
    pointer.x = x;
    const [a, b] = held.values();
    const perPixel = b && (b.value - a.value) / (b.x - a.x);
    if (perPixel > 0 && perPixel < Infinity) {
      plot.show(a.value - a.x * perPixel, a.value + (over.clientWidth - a.x) * perPixel);
    } else if (gesture !== "pinch" && Math.abs(x - a.from) >= LEAST_DRAG) {
      gesture = "drag";
      mark(...sorted(a.from, x));
    }
  });
  for (const type of ["pointerup", "pointercancel"]) {
    over.addEventListener(type, (event) => {
      const pointer = held.get(event.pointerId);
      held.delete(event.pointerId);
      mark(0, 0);
      if (!pointer || type === "pointercancel") return;
      if (gesture === "tap") at(...pixels(event))?.pick?.();
      if (gesture === "drag") plot.show(...sorted(pointer.value, plot.posToVal(pointer.x, "x")));
    });
  }
  over.addEventListener("pointerleave", () => showTip(""));
  over.addEventListener("wheel", (event) => {
    if (event.ctrlKey || event.metaKey) zoom(1.01 ** -event.deltaY, plot.posToVal(pixels(event)[0], "x"));
    else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) pan(event.deltaX / over.clientWidth);
    else return;
    event.preventDefault();
  });
  new ResizeObserver(() => {
    if (box.clientWidth) plot.setSize({ width: box.clientWidth, height: plot.height });
  }).observe(box);
  addEventListener("theme", () => plot.redraw());
  plot.show(...whole);
  return plot;
}

// Draws in CSS pixels from the corner of the plotting area, and not beyond its sides.
const painting = (paint) => (plot) => {
  const { ctx, bbox } = plot;
  const [width, height] = [bbox.width / uPlot.pxRatio, bbox.height / uPlot.pxRatio];
  ctx.save();
  ctx.setTransform(uPlot.pxRatio, 0, 0, uPlot.pxRatio, bbox.left, bbox.top);
  ctx.beginPath();
  ctx.rect(0, -8, width, height + 8);
  ctx.clip();
  paint(plot, ctx, width, height);
  ctx.restore();
};

const columnsOf = (points, number) =>
  Array.from({ length: number }, (_, at) => points.map((point) => point[at] ?? null));

function plotMemory(box) {
  const lines = [["pool", data.pool], ["in-use", data.inUse]].filter(([, points]) => points.length);
  const end = Math.max(data.spanNs, ...lines.map(([, points]) => points.at(-1)[0]));
  const tables = lines.map(([, points]) => {
    const levels = new Map(points.map(([ns, bytes]) => [Math.max(ns, 0), bytes]));
    return columnsOf([...levels.set(end, points.at(-1)[1])], 2);
  });
  const series = lines.map(([name]) => ({
    stroke: () => colour(name),
    fill: () => colour(name).replace(")", ", 0.15)"),
    width: 1.5,
    paths: uPlot.paths.stepped({ align: 1 }),
    points: { show: false },
  }));
  const incrs = Array.from({ length: 50 }, (_, power) => 2 ** power);
  const values = (_, ticks) => ticks.map((bytes) => size(bytes).replace(".0 ", " "));
  const options = {
    series: [{}, ...series],
    scales: { y: { range: (_, __, most) => [0, 1.05 * most || 1] } },
    axes: [xAxis({ values: timeTicks }), axis({ size: 64, incrs, values })],
  };
  const plot = explorable(box, options, uPlot.join(tables), {
    whole: [0, end || 1],
    at(x) {
      const ns = plot.posToVal(x, "x");
      const level = ([name, points]) =>
        `${name.replace("-", " ")} ${size(points.findLast(([at]) => at <= ns)?.[1] ?? 0)}`;
      return { words: [duration(ns), ...lines.map(level)].join(" · ") };
    },
  });
}

function plotLaunches(box) {
  const [steady, warmUp, runStarts] = JSON.parse(box.dataset.series);
  const base = Number(box.dataset.base);
  const values = uPlot
    .join([columnsOf(steady, 4), columnsOf(warmUp, 2)])
    .map((column, at) => column.map((value) => (at ? value && Math.max(value, 1) : value + 1)));
  const times = [...values.slice(1).flat(), base].filter(Boolean);
  const [low, high] = [Math.min(...times, 1e12), Math.max(...times, 1)];
  // A narrow axis would make a few percent of jitter look like a storm.
  const room = Math.max(Math.sqrt((4 * low) / high), 1.2);
  const dots = (name) => ({
    paths: () => null,
    points: { show: true, size: 5, width: 0, fill: () => colour(name) },
  });
  const edge = { width: 0, points: { show: false } };
  const draw = painting((plot, ctx, width, height) => {
    ctx.fillStyle = colour("muted");
    for (const start of runStarts) ctx.fillRect(plot.valToPos(start + 0.5, "x"), 0, 0.5, height);
    for (let x = 0; base && x < width; x += 9) ctx.fillRect(x, plot.valToPos(base, "y"), 5, 1);
  });
  const round = WHOLE_NUMBERS.filter((ns) => ns >= low / room && ns <= high * room);
  const splits = () => round.filter((ns) => round.length < 7 || String(ns)[0] === "1");
  const ticks = { splits, filter: splits, values: () => splits().map((ns) => timeTicks(0, [ns])[0]) };
  const options = {
    series: [{}, dots("in-use"), edge, edge, dots("warm-up")],
    bands: [{ series: [3, 2], fill: () => colour("in-use").replace(")", ", 0.18)") }],
    scales: { y: { distr: 3, range: () => [low / room, high * room] } },
    axes: [xAxis({ incrs: WHOLE_NUMBERS }), axis({ size: 56, ...ticks })],
    hooks: { draw: [draw] },
  };
  const plot = explorable(box, options, values, {
    whole: [0, values[0].at(-1) + 1],
    at(x) {
      const at = plot.posToIdx(x);
      return { words: `launch ${count(values[0][at])} · ${duration(values[1][at] ?? values[4][at] ?? 0)}` };
    },
  });
}

// A hidden section has no width to lay a plot out in.
const shownPlots = new ResizeObserver((entries) => {
  for (const { target } of entries.filter((one) => one.target.clientWidth)) {
    shownPlots.unobserve(target);
    requestAnimationFrame(() => (target.dataset.series ? plotLaunches : plotMemory)(target));
  }
});
for (const box of all("[data-series], #memory-plot")) shownPlots.observe(box);
