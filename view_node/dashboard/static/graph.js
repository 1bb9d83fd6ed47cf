// The causal graph. The server lays it out.

import { $, rebuild, svg, write } from "./dom.js";
import { counted } from "./format.js";

const HALF_HEIGHT = 11;
const MARGIN = 16;

/** A smooth path through the points, leaving and meeting the nodes at their edges. */
function path(points) {
  const down = Math.sign(points.at(-1)[1] - points[0][1]);
  const stops = points.map(([x, y]) => [x, y]);
  const lean = (from, to) => Math.max(-12, Math.min(12, (to[0] - from[0]) / 8));
  stops[0] = [points[0][0] + lean(points[0], points[1]), points[0][1] + down * HALF_HEIGHT];
  const [before, last] = points.slice(-2);
  stops[stops.length - 1] = [last[0] + lean(last, before), last[1] - down * (HALF_HEIGHT + 1)];
  const curves = stops.slice(1).map(([x, y], index) => {
    const [fromX, fromY] = stops[index];
    const middle = (fromY + y) / 2;
    const isLast = index === stops.length - 2;
    return `C${fromX} ${middle} ${isLast ? x + (fromX - x) / 4 : x} ${middle} ${x} ${y}`;
  });
  return `M${stops[0].join(" ")}${curves.join("")}`;
}

function focusOn(name, edges) {
  const touches = (edge) => edge.from === name || edge.to === name;
  const near = new Set([name, ...edges.filter(touches).flatMap((edge) => [edge.from, edge.to])]);
  $("graph").classList.toggle("focused", name !== null);
  for (const part of $("graph").querySelectorAll(".edge, .node")) {
    const { dataset } = part;
    part.classList.toggle("near", dataset.name ? near.has(dataset.name) : touches(dataset));
  }
}

/** `onPick` is given the lane of a node that is clicked. */
export function showGraph(graph, onPick) {
  const { nodes, edges } = graph;
  const parameters = new Set(nodes.filter(({ kind }) => kind === "parameter").map(({ name }) => name));
  const classes = (...names) => names.filter(Boolean).join(" ");
  const edge = ({ from, to, through, new: isNew }) =>
    svg("path", {
      class: classes("edge", parameters.has(from) && "fixed", isNew && "new"),
      d: path(through),
      "marker-end": "url(#arrow)",
      "data-from": from,
      "data-to": to,
    });
  const node = ({ name, label, lane, kind, sensed, new: isNew, at, width }) => {
    const rx = kind === "manipulable" ? 2 : HALF_HEIGHT;
    const attributes = {
      class: classes("node", kind, sensed && "sensed", isNew && "new"),
      transform: `translate(${at.join(" ")})`,
      "data-name": name,
      pointerenter: () => focusOn(name, edges),
      pointerleave: () => focusOn(null, edges),
      click: () => onPick(lane),
      tabindex: 0,
      role: "button",
      focus: () => focusOn(name, edges),
      blur: () => focusOn(null, edges),
      keydown: ({ key }) => key === "Enter" && onPick(lane),
    };
    const box = svg("rect", { x: -width / 2, y: -HALF_HEIGHT, width, height: 2 * HALF_HEIGHT, rx });
    return svg("g", attributes, svg("title", {}, `${name}: ${kind}`), box, svg("text", {}, label));
  };
  const arrow = svg(
    "marker",
    { id: "arrow", refX: 6, refY: 3, orient: "auto", overflow: "visible" },
    svg("path", { d: "M0 0L6 3L0 6z" }),
  );
  arrow.setAttribute("markerUnits", "userSpaceOnUse");
  rebuild($("graph"), graph, () => [arrow, ...edges.map(edge), ...nodes.map(node)]);

  const bends = edges.flatMap(({ through }) => through.map(([x]) => Math.abs(x)));
  const reach = Math.max(...nodes.map(({ at, width }) => Math.abs(at[0]) + width / 2), ...bends) + 4;
  const height = Math.max(...nodes.map(({ at }) => at[1])) + 2 * MARGIN;
  $("graph").setAttribute("viewBox", `${-reach} ${-MARGIN} ${2 * reach} ${height}`);
  $("graph").style.width = `min(100%, ${2 * reach}px)`;
  const leftOut = graph.left_out ? ` ${counted(graph.left_out, "more variable")} not drawn.` : "";
  write($("graph-note"), `An arrow runs from a cause to what reads it. Pick a variable to plot it.${leftOut}`);
}
