// The picture of a clustering, drawn by the server, with a switch between its kinds.

import { send } from "./api.js";
import { withOptions } from "./cards.js";
import { card, element, tell } from "./dom.js";

let shown = null;

export function pictureCard(request, plots) {
  // As an image, an SVG can run nothing and reach nothing.
  const image = element("img", { id: "picture", hidden: true });
  const message = element("p", { role: "status" });
  const drawn = new Map();
  shown?.abort();
  const { signal } = (shown = new AbortController());
  signal.onabort = () => drawn.forEach((url) => url.then(URL.revokeObjectURL, () => {}));

  async function draw(plot) {
    const response = await send(withOptions(request, { format: "svg", plot }), { signal });
    return URL.createObjectURL(await response.blob());
  }

  async function show(plot) {
    image.hidden = true;
    tell(message, "Drawing…");
    if (!drawn.has(plot)) drawn.set(plot, draw(plot));
    const [{ value, reason }] = await Promise.allSettled([drawn.get(plot)]);
    if (reason) drawn.delete(plot);
    if (tabs.querySelector(":checked").value !== plot) return;
    if (value) Object.assign(image, { src: value, alt: `The clusters: ${plot} plot`, hidden: false });
    tell(message, reason?.message);
  }

  const tab = (value, at) =>
    element("label", {}, element("input", { type: "radio", name: "plot", value, checked: !at, className: "unseen" }), value);
  const tabs = element("div", { className: "switch plots", role: "radiogroup", ariaLabel: "Picture" }, plots.map(tab));
  tabs.onchange = ({ target }) => show(target.value);
  show(plots[0]);
  return card(tabs, element("div", { className: "frame" }, image, message));
}
