import { h, svg, words } from "./parts.js";

const WIDTH = 680, LANE = 62, BOX = { width: 112, height: 26 };
const COLOURS = ["#b4432f", "#1f5f8b", "#c98a1b", "#3d7d5a"];
const clipped = (text, most) => (text.length > most ? `${text.slice(0, 6)}…${text.slice(7 - most)}` : text);

function node(id, { x, y }, kind) {
  const box = svg("rect", { class: kind, x: x - BOX.width / 2, y: y - BOX.height / 2, rx: 6, ...BOX });
  return svg("g", {}, svg("title", {}, id), box, svg("text", { x, y: y + 4 }, clipped(id, 17)));
}

// From one box's side to the next one's, with the arrow at the edge's tail.
function arrow(left, right, label, forward, kind = "") {
  const [from, to] = [left.x + BOX.width / 2, right.x - BOX.width / 2], middle = (from + to) / 2;
  const d = `M${from} ${left.y}C${middle} ${left.y} ${middle} ${right.y} ${to} ${right.y}`;
  const y = left.y === right.y ? left.y - 7 : 0.2 * Math.min(left.y, right.y) + 0.8 * Math.max(left.y, right.y) - 9;
  return [
    svg("path", { class: `edge ${kind}`, d, [forward ? "marker-end" : "marker-start"]: "url(#tip)" }),
    svg("text", { class: `label ${kind}`, x: middle, y }, clipped(label, 40)),
  ];
}

// The edge in question runs along the top. Each documented path has a lane below it.
export function evidenceGraph(head, relation, tail, paths, inferred) {
  const start = { x: 66, y: 34 }, end = { x: WIDTH - 66, y: 34 };
  const edges = [arrow(start, end, `${words(relation)}${inferred ? " (inferred)" : ""}`, true, inferred ? "guess" : "")];
  const nodes = [node(head, start, "end"), node(tail, end, "end")];
  paths.forEach((path, lane) => {
    const y = start.y + LANE * (lane + 1);
    let [id, at] = [head, start];
    path.edges.forEach((edge, hop) => {
      const forward = edge.head === id, last = hop === path.edges.length - 1;
      if (last && !hop) {
        const d = `M${start.x} ${start.y + 13}V${y}H${end.x}V${end.y + 13}`;
        edges.push(svg("path", { class: "edge", d, [forward ? "marker-end" : "marker-start"]: "url(#tip)" }));
        edges.push(svg("text", { class: "label", x: WIDTH / 2, y: y - 7 }, clipped(words(edge.relation), 40)));
        return;
      }
      const next = last ? end : { x: start.x + ((end.x - start.x) * (hop + 1)) / path.edges.length, y };
      edges.push(arrow(at, next, words(edge.relation), forward));
      [id, at] = [forward ? edge.tail : edge.head, next];
      if (!last) nodes.push(node(id, at, "node"));
    });
  });
  const shape = { viewBox: "0 0 8 8", refX: 8, refY: 4, markerWidth: 8, markerHeight: 8, markerUnits: "userSpaceOnUse" };
  const tip = svg("marker", { id: "tip", orient: "auto-start-reverse", ...shape }, svg("path", { d: "M0 0 8 4 0 8z" }));
  const viewBox = `0 0 ${WIDTH} ${64 + LANE * paths.length}`;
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
