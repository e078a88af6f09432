import { h, svg, words } from "./parts.js";

const WIDTH = 680, LANE = 50, BOX = { width: 112, height: 26 };
const COLOURS = ["#b4432f", "#1f5f8b", "#c98a1b", "#3d7d5a"];
const clipped = (text, most) => (text.length > most ? `${text.slice(0, 6)}…${text.slice(7 - most)}` : text);

function node(id, { x, y }, kind) {
  const box = svg("rect", { class: kind, x: x - BOX.width / 2, y: y - BOX.height / 2, rx: 6, ...BOX });
  return svg("g", {}, svg("title", {}, id), box, svg("text", { x, y: y + 4 }, clipped(id, 17)));
}

// A line whose arrow is at the edge's tail, with its label above the point given.
const arrow = (d, forward, label, x, y, kind = "") => [
  svg("path", { class: `edge ${kind}`, d, [forward ? "marker-end" : "marker-start"]: "url(#tip)" }),
  svg("text", { class: `label ${kind}`, x, y: y - 7 }, clipped(label, 40)),
];

// The edge in question runs along the top. Each documented path has a lane below it.
export function evidenceGraph(head, relation, tail, paths, inferred) {
  const start = { x: 66, y: 30 }, end = { x: WIDTH - 66, y: 30 }, half = BOX.width / 2, below = start.y + BOX.height / 2;
  const asked = `${words(relation)}${inferred ? " (inferred)" : ""}`;
  const edges = [arrow(`M${start.x + half} ${start.y}H${end.x - half}`, true, asked, WIDTH / 2, start.y, inferred ? "guess" : "")];
  const nodes = [node(head, start, "end"), node(tail, end, "end")];
  paths.forEach((path, lane) => {
    const y = start.y + LANE * (lane + 1), inset = 22 * (1 - lane), hops = path.edges.length;
    const stop = (hop) => WIDTH / 2 + (hop - hops / 2) * 200;
    let id = head;
    path.edges.forEach((edge, hop) => {
      const forward = edge.head === id, last = hop === hops - 1;
      const from = hop ? stop(hop) + half : start.x + inset, to = last ? end.x - inset : stop(hop + 1) - half;
      const d = `M${from} ${hop ? y : `${below}V${y}`}H${to}${last ? `V${below}` : ""}`;
      edges.push(arrow(d, forward, words(edge.relation), (from + to) / 2, y));
      id = forward ? edge.tail : edge.head;
      if (!last) nodes.push(node(id, { x: stop(hop + 1), y }, "node"));
    });
  });
  const shape = { viewBox: "0 0 8 8", refX: 8, refY: 4, markerWidth: 8, markerHeight: 8, markerUnits: "userSpaceOnUse" };
  const tip = svg("marker", { id: "tip", orient: "auto-start-reverse", ...shape }, svg("path", { d: "M0 0 8 4 0 8z" }));
  const viewBox = `0 0 ${WIDTH} ${56 + LANE * paths.length}`;
  return svg("svg", { class: "graph", viewBox, role: "img", "aria-label": "The evidence" }, tip, edges, nodes);
}

export function reliabilityPlot(lines) {
  const x = (share) => 44 + 300 * share, y = (share) => 212 - 200 * share;
  const ticks = [0, 0.25, 0.5, 0.75, 1].map((at) => [
    svg("path", { class: "axis", d: `M${x(0)} ${y(at)}H${x(1)}` }),
    svg("text", { class: "label", x: x(at), y: 228 }, `${at}`),
    svg("text", { class: "label", x: 28, y: y(at) + 3 }, `${at}`),
  ]);
  const drawn = Object.entries(lines).filter(([, points]) => points.length);
  const curves = drawn.map(([, points], at) => [
    svg("polyline", { points: points.map(([a, b]) => `${x(a)},${y(b)}`).join(" "), stroke: COLOURS[at] }),
    points.map(([a, b]) => svg("circle", { cx: x(a), cy: y(b), r: 2.5, fill: COLOURS[at] })),
  ]);
  const titles = [
    svg("text", { x: x(0.5), y: 246 }, "stated probability"),
    svg("text", { transform: `translate(10 ${y(0.5)}) rotate(-90)` }, "share real"),
  ];
  const diagonal = svg("path", { class: "axis", d: `M${x(0)} ${y(0)}L${x(1)} ${y(1)}` });
  return [
    svg("svg", { class: "plot", viewBox: "0 0 360 252", role: "img", "aria-label": "Reliability" }, ticks, diagonal, curves, titles),
    h("p", { class: "quiet" }, drawn.map(([name], at) => h("span", { class: "key", style: { "--colour": COLOURS[at] } }, name))),
  ];
}
