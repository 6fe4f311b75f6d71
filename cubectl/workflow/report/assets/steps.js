// All steps by their causes, and one of them on a time axis.

// The inverse of `_packed` in stepping.py.
function valuesOf(bytes) {
  const length = (bytes.length - 1) / bytes[0];
  const values = new Float64Array(length);
  for (let plane = 1, unit = 128; plane < bytes[0]; plane++, unit *= 256) {
    for (let at = 0, first = 1 + plane * length; at < length; at++) values[at] += unit * bytes[first + at];
  }
  for (let at = 0; at < length; at++) {
    values[at] = (values[at] + (bytes[1 + at] >> 1)) * (bytes[1 + at] & 1 ? -1 : 1);
  }
  return values;
}

async function unpacked(table) {
  const column = async ([name, text]) => {
    const [binary, inflate] = [atob(text), new DecompressionStream("deflate")];
    const packed = new Uint8Array(binary.length);
    for (let at = 0; at < packed.length; at++) packed[at] = binary.charCodeAt(at);
    const writer = inflate.writable.getWriter();
    writer.write(packed);
    writer.close();
    return [name, valuesOf(new Uint8Array(await new Response(inflate.readable).arrayBuffer()))];
  };
  return Object.fromEntries(await Promise.all(Object.entries(table).map(column)));
}

function withStarts(table) {
  const start = (table.start = table.lead);
  for (let at = 1; at < start.length; at++) start[at] += start[at - 1] + table.length[at - 1];
  return table;
}

function setUpPicture(box, blocks) {
  const ROW = 26;
  const labelOf = (at) => data.labels[blocks.label[at]];
  let tracks = [];
  let chosen = null;

  const titleOf = (label) =>
    label.kind === "host" && label.line ? `${label.words} at ${label.line[0]}` : label.words;
  const named = (label) => [
    label.kind === "kernel" ? linkTo(label.words, label.home) : label.words,
    label.remark && make("span", { className: "muted" }, ` ${label.remark}`),
    ...(label.line ? [" at ", linkTo(...label.line)] : []),
  ];

  // Of the work before a gap, that which ended last.
  function beside(gap, direction) {
    const near = Array.from({ length: 64 }, (_, n) => gap + direction * (n + 1)).filter(
      (at) => blocks.label[at] >= 0 && ["kernel", "copy"].includes(labelOf(at).kind),
    );
    const end = (at) => blocks.start[at] + blocks.length[at];
    if (direction < 0) near.sort((a, b) => end(b) - end(a));
    return near.length ? named(labelOf(near[0])) : ["nothing"];
  }

  function choose(block) {
    chosen = block;
    const lines = [];
    if (block) {
      const { label, from, to, at, track } = block;
      const length = make("strong", {}, duration(to - from));
      lines.push([`${track.title}: `, length, " from ", duration(from), label.kind === "gap" ? " · mostly " : " · ", ...named(label)]);
      if (label.kind === "gap") lines.push(["Before it: ", ...beside(at, -1)], ["After it: ", ...beside(at, 1)]);
      plot.centre = (from + to) / 2;
      plot.reveal(from, to);
    }
    byId("readout").replaceChildren(...lines.map((line) => make("p", {}, line)));
    plot.redraw();
  }

  const distance = (block, ns) => Math.max(block.from - ns, ns - block.to, 0);
  const nearest = (track, ns) =>
    track?.blocks.reduce((a, b) => (distance(b, ns) < distance(a, ns) ? b : a));
  const along = (by) => choose(chosen.track.blocks[chosen.track.blocks.indexOf(chosen) + by] ?? chosen);
  const across = (by) =>
    choose(nearest(tracks[tracks.indexOf(chosen.track) + by], plot.centre) ?? chosen);

  const draw = painting((plot, ctx, width) => {
    const place = ({ from, to }) => {
      const [left, right] = [from, to].map((ns) => plot.valToPos(ns, "x"));
      const x = Math.max(left, -2);
      return [x, right < 0 || left > width ? 0 : Math.max(Math.min(right, width + 2) - x, 0.7)];
    };
    Object.assign(ctx, { font: "11px system-ui, sans-serif", textAlign: "left", textBaseline: "middle" });
    tracks.forEach((track, row) => {
      for (const block of track.blocks) {
        const [x, wide] = place(block);
        ctx.fillStyle = colour(block.label.colour);
        ctx.fillRect(x, row * ROW + 2, wide > 4 ? wide - 1 : wide, ROW - 4);
        if (wide < 36) continue;
        const isPale = block.label.kind === "gap" || ["waiting", "compiling"].includes(block.label.colour);
        ctx.fillStyle = isPale ? colour("text") : "#fff";
        const [words, most] = [titleOf(block.label), Math.floor((wide - 8) / 6.4)];
        const fitting = words.length > most ? `${words.slice(0, most - 1)}…` : words;
        ctx.fillText(fitting, x + 5, (row + 0.5) * ROW, wide - 8);
      }
    });
    if (!chosen) return;
    const [x, wide] = place(chosen);
    Object.assign(ctx, { strokeStyle: colour("text"), lineWidth: 2 }).setLineDash([]);
    if (wide) ctx.strokeRect(x, tracks.indexOf(chosen.track) * ROW + 1, wide, ROW - 2);
  });
  const titleWidth = () => Math.min(box.clientWidth / 3.9, 130);
  const titles = axis({
    size: titleWidth,
    grid: { show: false },
    splits: () => tracks.map((_, row) => row + 0.5),
    values: () => tracks.map(({ title }) => title.slice(0, titleWidth() / 6.3)),
  });
  const options = {
    series: [{}, {}],
    scales: { y: { dir: -1, range: () => [0, tracks.length || 1] } },
    axes: [xAxis({ values: timeTicks }), titles],
    hooks: { draw: [draw] },
  };
  const plot = explorable(box, options, [[0, 1], [null, null]], {
    whole: [0, 1],
    least: 100,
    at(x, y) {
      const block = nearest(tracks[Math.floor(y / ROW)], plot.posToVal(x, "x"));
      const words = block && `${titleOf(block.label)} · ${duration(block.to - block.from)}`;
      return block && { words, pick: () => choose(block) };
    },
    keys: {
      ArrowLeft: () => along(-1),
      ArrowRight: () => along(1),
      ArrowUp: () => across(-1),
      ArrowDown: () => across(1),
      Enter: () => byId("readout").querySelector("[href]")?.click(),
    },
  });

  return (start, length, isDrawn) => {
    const byNumber = data.tracks.map(([rank, title]) => ({ rank, title, blocks: [] }));
    for (let at = 0; isDrawn && at < blocks.start.length; at++) {
      const from = blocks.start[at] - start;
      const to = from + blocks.length[at];
      if (from >= length || (to <= 0 && from < 0)) continue;
      const track = byNumber[blocks.track[at]];
      track.blocks.push({ at, track, label: labelOf(at), from: Math.max(from, 0), to: Math.min(to, length) });
    }
    tracks = byNumber.filter((track) => track.blocks.some((one) => one.label.colour !== "waiting")).sort((a, b) => a.rank - b.rank);
    box.hidden = !tracks.length;
    plot.whole = [0, length || 1];
    plot.setSize({ width: box.clientWidth || 300, height: tracks.length * ROW + 32 });
    plot.show(...plot.whole);
    const ranked = tracks
      .flatMap((track) => track.blocks.filter((block) => block.label.kind !== "host"))
      .sort((a, b) => b.to - b.from - (a.to - a.from));
    const buttons = ranked
      .filter((block) => block.label.kind === "gap")
      .slice(0, 5)
      .map((gap) => {
        const margin = (gap.to - gap.from) / 2;
        const onclick = () => (plot.show(gap.from - margin, gap.to + margin), choose(gap));
        return make("button", { onclick }, duration(gap.to - gap.from));
      });
    const heading = buttons.length ? [make("span", { className: "muted" }, "Longest gaps:")] : [];
    byId("longest-gaps").replaceChildren(...heading, ...buttons);
    choose(ranked[0] ?? tracks[0]?.blocks[0]);
  };
}

// Each column of pixels shows the slowest of its steps, so that none can hide.
function plotSteps(box, steps, causes, rowOf, current, open) {
  const slowest = (from, to) => {
    let best = rowOf(Math.round(from));
    for (let at = best; steps.number[at] <= to; at++) if (steps.length[at] > steps.length[best]) best = at;
    return best;
  };
  const range = ({ scales: { x } }) => {
    let [steady, any] = [0, 1];
    for (let at = rowOf(x.min); steps.number[at] <= x.max; at++) {
      any = Math.max(any, steps.length[at]);
      steady = Math.max(steady, steps.length[at] * steps.steady[at]);
    }
    return [0, 1.1 * (steady || any)];
  };
  const draw = painting((plot, ctx, width, height) => {
    const { min, max } = plot.scales.x;
    const stride = Math.ceil((max - min) / width);
    const wide = (stride * width) / (max - min);
    for (let number = Math.round(min); number <= max + 0.5; number += stride) {
      const [at, x] = [slowest(number, number + stride - 1), plot.valToPos(number - 0.5, "x")];
      let top = height;
      ctx.globalAlpha = steps.steady[at] ? 1 : 0.45;
      for (const cause of number ? causes : []) {
        const tall = (steps[cause][at] / plot.scales.y.max) * height;
        ctx.fillStyle = colour(cause);
        ctx.fillRect(Math.round(x), (top -= tall), Math.round(x + wide) - Math.round(x) - (wide > 5), tall);
      }
      ctx.fillStyle = colour("text"); // A lone spike of a pale cause would be overlooked.
      if (wide < 3) ctx.fillRect(x - 0.5, top - 1, 2, 2);
    }
    const x = plot.valToPos(steps.number[current()], "x");
    Object.assign(ctx, { globalAlpha: 1, strokeStyle: colour("text"), lineWidth: 1.5 }).setLineDash([]);
    ctx.strokeRect(x - Math.max(wide, 4) / 2, -4, Math.max(wide, 4) - (wide > 5), height + 3);
  });
  const options = {
    height: 140,
    series: [{}, {}],
    scales: { y: { range } },
    axes: [xAxis({ incrs: WHOLE_NUMBERS }), axis({ size: 56, values: timeTicks })],
    hooks: { draw: [draw] },
  };
  const last = steps.number.length - 1;
  const whole = [0.5, steps.number[last] + 0.5];
  const plot = explorable(box, options, [whole, [null, null]], {
    whole,
    at(x) {
      const reach = plot.posToVal(x + 5, "x") - plot.posToVal(x, "x");
      const number = plot.posToVal(x, "x");
      const at = reach < 0.5 ? rowOf(Math.round(number)) : slowest(number - reach, number + reach);
      return { words: `step ${count(steps.number[at])} · ${duration(steps.length[at])}`, pick: () => open(at) };
    },
    keys: {
      ArrowLeft: () => open(Math.max(current() - 1, 0)),
      ArrowRight: () => open(Math.min(current() + 1, last)),
      Home: () => open(0),
      End: () => open(last),
    },
  });
  return plot;
}

async function setUpSteps() {
  const [steps, blocks] = await Promise.all([unpacked(data.steps), unpacked(data.blocks)]);
  const causes = Object.keys(data.causes).filter((cause) => steps[cause]);
  let number = 0;
  steps.number = steps.skip.map((skip) => (number += skip));
  steps.length = new Float64Array(steps.skip.length);
  for (const cause of causes) steps[cause].forEach((ns, at) => (steps.length[at] += ns));
  withStarts(steps);
  const drawStep = setUpPicture(byId("picture"), withStarts(blocks));
  const input = byId("step-number");
  const hasThreads = steps.detail.includes(2);
  let current = 0;

  // The first row from that step on.
  function rowOf(wanted) {
    let [low, high] = [0, steps.number.length - 1];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (steps.number[middle] < wanted) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  function show(at) {
    const [number, length] = [steps.number[(current = at)], steps.length[at]];
    const facts = [
      `launches: ${count(steps.launches[at])}`,
      steps.compilations[at] && `compilations: ${count(steps.compilations[at])}`,
      !steps.steady[at] && "not steady",
    ];
    const { noun } = byId("steps").dataset;
    const title = `${noun ? `${noun} ${count(number)}` : "The run"} takes ${duration(length)} `;
    byId("step-title").replaceChildren(title, make("small", {}, facts.filter(Boolean).join(" · ")));
    const parts = causes.map((cause) => [cause, steps[cause][at]]).filter(([, ns]) => ns > length / 2000);
    const entry = ([cause, ns]) =>
      make("li", {}, make("i", { className: `key c-${cause}` }), `${data.causes[cause]} `,
        make("strong", {}, duration(ns)), make("span", { className: "muted" }, ` ${percent(ns / length)}`));
    byId("step-account").replaceChildren(make("ul", { className: "legend" }, parts.map(entry)));
    drawStep(steps.start[at], length, steps.detail[at]);
    const lacking = ["launches", hasThreads && "threads"][steps.detail[at]];
    const note = lacking
      ? [`The page has no room for this step's ${lacking}. `, make("code", {}, `cubectl report --step ${number}`), " draws them."]
      : [data.mostLaunches ? `Only the longest ${count(data.mostLaunches)} launches and gaps are drawn.` : ""];
    byId("step-note").replaceChildren(...note);
    if (!input) return;
    input.value = plot.centre = number;
    plot.reveal(number, number);
    plot.redraw();
  }

  function open(at) {
    history.replaceState(null, "", `#step-${steps.number[at]}`);
    show(at);
  }

  const plot = input && plotSteps(byId("all-steps"), steps, causes, rowOf, () => current, open);
  input?.addEventListener("change", () => open(rowOf(input.valueAsNumber)));
  show(rowOf(Number(byId("steps").dataset.first)));
  return (wanted) => {
    if (wanted < 1 || wanted > number) return null;
    show(rowOf(wanted));
    return byId("step");
  };
}

const stepOpener = byId("steps") && setUpSteps();
const openStep = async (number) => (await stepOpener)?.(number);
