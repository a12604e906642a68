// The pieces that pages are made of. Every string becomes a text node, so what
// users wrote is never markup.

// h makes an element from "tag.class.class", optional properties, and children.
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  if (children[0]?.constructor === Object) {
    const {style, ...properties} = children.shift();
    Object.assign(element, properties);
    Object.assign(element.style, style);
  }
  element.append(...present(children));
  return element;
}

export const present = list => list.flat(Infinity).filter(item => item || item === 0);

export const count = n => (n ?? 0).toLocaleString("en-US");

export function bytes(n) {
  if (!n) return "–";
  const power = Math.min(5, Math.floor(Math.log10(n) / 3));
  const value = n / 1000 ** power;
  return `${value.toFixed(power && value < 10 ? 1 : 0)} ${["B", "kB", "MB", "GB", "TB", "PB"][power]}`;
}

export const memory = n => n ? `${count(Math.round(n / 2 ** 20))} MiB` : "–";

export function duration(ms) {
  if (ms < 1000) return `${+ms.toFixed(ms < 10 ? 2 : 0)} ms`;
  if (ms < 60e3) return `${(ms / 1000).toFixed(1)} s`;
  if (ms < 3600e3) return `${Math.floor(ms / 60e3)} min ${Math.floor(ms / 1000) % 60} s`;
  return `${Math.floor(ms / 3600e3)} h ${Math.floor(ms / 60e3) % 60} min`;
}

export const took = span => duration(span.end - span.start);
export const dollars = n => "$" + (n > 0 && n < 0.1 ? n.toFixed(1 - Math.floor(Math.log10(n))) : n.toFixed(2));
export const when = time => new Date(time).toLocaleString("sv-SE");

// No stage is red or grey, which mean failed and superseded.
const palette = ["#4f7fe0", "#2aa5a0", "#9a6fdc", "#dba13a", "#58a8d8", "#74ad4f", "#c873b8"];
export const stageColor = id => palette[id % palette.length];

const meanings = {
  skewed: "Its slowest task took far longer than the median",
  reused: "An earlier job left its output",
  speculative: "A second copy of a slow task",
  superseded: "It was stopped, or another copy finished first",
  throttled: "Lambda had no capacity to start it",
  lost: "Its end was never recorded",
};
export const badge = state => h("span", {className: `badge ${state}`, title: meanings[state] ?? ""}, state);
export const stageBadges = stage => [stage.skewed && badge("skewed"), badge(stage.state)];

export function href(path, query = {}) {
  const search = new URLSearchParams(query).toString();
  return "#/" + path.map(encodeURIComponent).join("/") + (search && "?" + search);
}

// A skewed stage opens on its slowest tasks, which could otherwise be on any page.
export const stageHref = (app, stage) => href([app, "stages", stage.id], stage.skewed ? {by: "duration"} : {});

export const link = (path, text, query) => h("a", {href: href(path, query)}, text);

export const title = (text, badges, ...actions) => h("div.title", h("h1", text), h("span", badges), h("div.actions", actions));

export const section = (heading, note, ...content) => h("section", h("h2", heading, note && h("small", note)), content);

export const problem = message => message && h("section.problem", h("pre", message));

// figures shows [label, value] pairs, leaving out those with no value.
export const figures = (...pairs) => h("dl.figures", pairs
  .filter(([, value]) => value && value !== "–")
  .map(([label, value]) => h("div", h("dt", label), h("dd", value))));

// The measures in bytes, by their names in the event log.
export const byteMeasures = Object.entries({
  input: "Read", shuffleRead: "Shuffle read", shuffleWrite: "Shuffle written", spill: "Spilled", output: "Written",
});

export const metricFigures = m => [
  ["Task time", m.nanos && duration(m.nanos / 1e6)],
  ...byteMeasures.map(([key, label]) => [label, bytes(m[key])]),
  ["Cache hits", (m.cacheHits || m.cacheMisses) && `${count(m.cacheHits)} of ${count((m.cacheHits ?? 0) + (m.cacheMisses ?? 0))}`],
];

export const column = (label, cell) => ({label, cell, kind: ""});
export const numbers = (label, cell) => ({label, cell, kind: ".number"});

export function table(rows, empty, ...columns) {
  if (!rows.length) return h("p.dim", empty);
  columns = present(columns);
  return h("div.scroll", h("table",
    h("thead", h("tr", columns.map(c => h("th" + c.kind, c.label)))),
    h("tbody", rows.map(row => h("tr", columns.map(c => h("td" + c.kind, c.cell(row))))))));
}

// pager links to a list's other pages, whose offset is the query's parameter of that name.
export function pager(page, name, {path, query}) {
  const to = (text, offset) => link(path, text, {...query, [name]: offset});
  const end = page.offset + page.rows.length;
  return page.total > page.size && h("div.pager",
    `${count(page.offset + 1)}–${count(end)} of ${count(page.total)}`,
    page.offset > 0 && to("Previous", Math.max(0, page.offset - page.size)),
    end < page.total && to("Next", end));
}

export const meter = (part, whole) =>
  h("span.meter", h("span", {style: {width: `${whole ? Math.min(100, 100 * part / whole) : 0}%`}}));
