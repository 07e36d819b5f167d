// Building elements. Strings become text nodes and never markup, so users' text stays text.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

export const button = (text, onclick, className = "") =>
  element("button", { type: "button", onclick, className }, text);

export const card = (...children) => element("div", { className: "card" }, ...children);

export const disclosure = (title, ...content) => element("details", {}, element("summary", {}, title), content);

export const hint = (...text) => element("p", { className: "hint" }, text);

export const row = (...children) => element("div", { className: "row" }, children);

export function select(values, value, properties = {}) {
  const options = values.map((each) => new Option(each, each, false, each === value));
  return element("select", properties, options);
}

/** A cell is its content, or a ready-made `td` or `th`. */
export function table(headings, rows) {
  const wrap = (tag, cell) => (cell instanceof HTMLTableCellElement ? cell : element(tag, {}, cell));
  const line = (tag, cells) => element("tr", {}, cells.map((cell) => wrap(tag, cell)));
  const head = element("thead", {}, line("th", headings));
  const body = element("tbody", {}, rows.map((cells) => line("td", cells)));
  return element("div", { className: "scroll", tabIndex: 0 }, element("table", {}, head, body));
}

/** Show the server's words in `node`, or hide it when there are none. */
export function tell(node, message) {
  node.replaceChildren(...prose(message ?? ""));
  node.hidden = !message;
}

/** Text with its `quoted` parts set as code. */
export const prose = (text) =>
  text.split(/`([^`]+)`/).map((part, at) => (at % 2 ? element("code", {}, part) : part));

/** A column's name, which may wrap after an underscore. */
export const breakable = (name) => name.split(/(?<=_)/).flatMap((part) => [part, element("wbr")]);

/** Hand a Blob to the browser as a download. */
export function save(blob, name) {
  const href = URL.createObjectURL(blob);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Radio buttons that look like tabs, from [value, text] pairs. */
export function tabs(name, pairs, chosen, onChoose) {
  const tab = ([value, text]) =>
    element("label", {}, element("input", { type: "radio", name, value, checked: value === chosen, className: "unseen" }), text);
  const onchange = ({ target }) => onChoose(target.value);
  return element("div", { className: "switch", role: "radiogroup", ariaLabel: name, onchange }, pairs.map(tab));
}
