// A job's stages as a graph that reads from left to right.
import {count, h, stageBadges, stageColor, stageHref, took} from "./parts.js";

const width = 290, gapX = 44, gapY = 14, line = 20, frame = 44, maxLines = 7;

export function graph(app, stages) {
  const nodes = new Map();
  const bottoms = []; // of each column
  // Stages come in the order that they ran, which puts parents first.
  for (const stage of stages.toSorted((a, b) => a.start - b.start || a.id - b.id)) {
    const parents = (stage.parents ?? []).map(id => nodes.get(id)).filter(Boolean);
    const column = parents.reduce((most, parent) => Math.max(most, parent.column + 1), 0);
    const lines = operators(stage);
    const y = Math.max(bottoms[column] ?? 0, parents[0]?.y ?? 0);
    const height = frame + line * (lines.length + 1);
    bottoms[column] = y + height + gapY;
    nodes.set(stage.id, {stage, parents, lines, column, x: column * (width + gapX), y, height});
  }
  const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  for (const node of nodes.values()) {
    for (const parent of node.parents) {
      const [x1, y1, x2, y2] = [parent.x + width, parent.y + frame / 2, node.x - 2, node.y + frame / 2];
      const path = svg.appendChild(document.createElementNS(svg.namespaceURI, "path"));
      path.setAttribute("d", `M${x1} ${y1}H${x2 - gapX + 2}C${x2 - gapX / 2} ${y1} ${x2 - gapX / 2} ${y2} ${x2 - 6} ${y2}H${x2}m-6 -5l6 5l-6 5`);
    }
  }
  const size = {width: `${bottoms.length * (width + gapX) - gapX}px`, height: `${Math.max(gapY, ...bottoms) - gapY}px`};
  return h("div.scroll", h("div.graph", {style: size}, svg, [...nodes.values()].map(node => box(app, node))));
}

function operators({name, operators = [name]}) {
  // A stage that writes a shuffle has the name of the operator that reads it.
  if (!operators.includes(name)) operators = [...operators, `→ ${name}`];
  if (operators.length <= maxLines) return operators;
  return [...operators.slice(0, 3), `… ${operators.length - 6} more`, ...operators.slice(-3)];
}

function box(app, {stage, lines, x, y, height}) {
  const style = {left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px`, borderTopColor: stageColor(stage.id)};
  return h("a", {className: `node ${stage.state}`, href: stageHref(app, stage), style},
    h("div.head", h("b", `Stage ${stage.id}`), stageBadges(stage)),
    lines.map(text => h("div.mono", {title: text}, text)),
    h("div.dim", `${count(stage.done)} of ${count(stage.partitions)} tasks · ${took(stage)}`));
}
