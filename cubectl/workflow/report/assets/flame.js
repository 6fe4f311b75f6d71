// The flame graph of layers: by phase, with phases together, or against the base.

function setUpFlame(box) {
  const PHASES = ["forward", "backward", "optimizer", "data", "other"];
  const sum = (times) => Object.values(times).reduce((a, b) => a + b, 0);
  let view = sum(data.flame.base) ? "change" : "phases";
  let chart, chosen;

  function tree(frame, phase) {
    const [now, base] = [frame.new, frame.base].map((times) => (phase ? (times[phase] ?? 0) : sum(times)));
    const children = frame.children.map((child) => tree(child, phase)).filter((child) => child.value);
    const main = phase ?? Object.keys(frame.new).sort((a, b) => frame.new[b] - frame.new[a])[0];
    return { ...frame, value: view === "base" ? base : now, now, base, phase: main, children };
  }

  // Frames that everything passes through, such as `main`, say nothing.
  function trimmed(root) {
    const passes = (node) => node.children.length === 1 && node.children[0].value === node.value;
    while (passes(root) && passes(root.children[0])) root.children = root.children[0].children;
    return root;
  }

  function fill({ depth, data: { now, base, phase } }) {
    if (view === "phases" || view === "merged") return `var(--${depth ? phase : "other"})`;
    const strength = Math.min((150 * Math.abs(now - base)) / Math.max(now, base), 100);
    return `color-mix(in srgb, var(--${now > base ? "more" : "less"}) ${strength}%, var(--other))`;
  }

  function describe({ data: { now, base } }) {
    if (!sum(data.flame.base)) return `${duration(now)}, ${percent(now / sum(data.flame.new))}`;
    const change = base ? `${now >= base ? "+" : ""}${percent(now / base - 1)}` : "new";
    return `${duration(base)} → ${duration(now)}, ${change}`;
  }

  function choose(node) {
    chosen = node ?? chosen;
    d3.select(box).selectAll("g").classed("chosen", (one) => one === chosen);
    const { name, line } = chosen.data;
    const place = line ? [" at ", linkTo(...line)] : [];
    byId("frame").replaceChildren(make("strong", {}, name), ...place, `: ${describe(chosen)}`);
  }

  function draw() {
    const root = trimmed(tree(data.flame));
    if (view === "phases") {
      root.children = PHASES.map((name) => ({ ...trimmed(tree(data.flame, name)), name })).filter((one) => one.value);
    }
    chart = flamegraph
      .default()
      .width(box.clientWidth)
      .cellHeight(22)
      .inverted(true)
      .transitionDuration(0)
      .minFrameSize(1)
      .setColorMapper(fill)
      .label((node) => `${node.data.name}${node.data.line ? ` at ${node.data.line[0]}` : ""}: ${describe(node)}`)
      .onClick(choose);
    chart.height(22 * (d3.hierarchy(root).height + 1));
    box.replaceChildren();
    choose(d3.select(box).datum(root).call(chart).datum());
    // New frames would grow in, whatever the duration of transitions.
    for (const rect of all("rect", box)) d3.select(rect).interrupt().attr("width", rect.parentNode.getAttribute("width"));
    for (const button of all("[data-view]")) button.ariaPressed = button.dataset.view === view;
    const keys = ["change", "base"].includes(view) ? ["more", "less"] : PHASES.filter((one) => data.flame.new[one]);
    const key = (name) => [make("i", { className: "key", style: `--colour: var(--${name})` }), `${name} `];
    byId("flame-key").replaceChildren(...keys.flatMap(key));
  }

  const sibling = (by) => chosen.parent?.children[chosen.parent.children.indexOf(chosen) + by];
  const move = (node) => (node && !node.value ? chart.zoomTo(node) : choose(node));
  const keys = {
    ArrowLeft: () => move(sibling(-1)),
    ArrowRight: () => move(sibling(1)),
    ArrowUp: () => move(chosen.parent),
    ArrowDown: () => move(d3.greatest(chosen.children ?? [], (child) => child.value)),
    " ": () => chart.zoomTo(chosen),
    Escape: () => chart.resetZoom(),
    Enter: () => byId("frame").querySelector("[href]")?.click(),
  };
  box.addEventListener("keydown", (event) => {
    if (!keys[event.key] || event.altKey || event.metaKey) return;
    event.preventDefault();
    keys[event.key]();
  });
  for (const button of all("[data-view]")) {
    button.addEventListener("click", () => ((view = button.dataset.view), draw()));
  }
  draw();
  addEventListener("resize", () => chart.width() !== box.clientWidth && draw());
}

if (byId("flame")) setUpFlame(byId("flame"));
