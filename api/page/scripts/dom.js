// Building elements. Strings become text nodes and never markup, so users' text stays text.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

export const button = (text, onclick, className = "") =>
  element("button", { type: "button", onclick, className }, text);

export const card = (...children) => element("div", { className: "card" }, ...children);

export function select(values, value, properties = {}) {
  const options = values.map((each) => new Option(each, each, false, each === value));
  return element("select", properties, options);
}

export function table(headings, rows) {
  const line = (tag, cells) => element("tr", {}, cells.map((cell) => element(tag, {}, cell)));
  const head = element("thead", {}, line("th", headings));
  const body = element("tbody", {}, rows.map((cells) => line("td", cells)));
  return element("div", { className: "scroll tall", tabIndex: 0 }, element("table", {}, head, body));
}

/** Show the server's words in `node`, or hide it when there are none. */
export function tell(node, message) {
  node.replaceChildren(...prose(message ?? ""));
  node.hidden = !message;
}

/** Text with its `quoted` parts set as code. */
export const prose = (text) =>
  text.split(/`([^`]+)`/).map((part, at) => (at % 2 ? element("code", {}, part) : part));

export const counted = (number, noun) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export const decimal = (number) =>
  number == null ? "–" : number.toLocaleString("en", { maximumFractionDigits: Math.abs(number) < 100 ? 3 : 0 });
