// The picture of a clustering, drawn by the server, with a switch between its kinds.

import { send } from "../api.js";
import { element, tabs, tell } from "../dom.js";
import { withOptions } from "../request.js";

const TITLES = {
  scatter: "Map",
  series: "Lines",
  dendrogram: "Dendrogram",
  silhouette: "Separation",
  heatmap: "Distances",
  confusion: "Target",
};
// Widths are rounded down to a multiple of this, so that resizing the window asks for few pictures.
const WIDTH_STEP = 40;
const LEAST_WIDTH = 200;

let shown = null;

export function pictureCard(request, result) {
  // The page has the profile as a table.
  const plots = result.plots.filter((each) => each !== "profile");
  // As an image, an SVG can run nothing and reach nothing.
  const image = element("img", { id: "picture", hidden: true });
  const message = element("p", { role: "status" });
  const frame = element("div", { className: "frame" }, image, message);
  const drawn = new Map();
  let plot = result.used.metric === "dtw" && plots.includes("series") ? "series" : plots[0];
  let wanted = null;

  async function show() {
    const width = frame.clientWidth - (frame.clientWidth % WIDTH_STEP);
    const key = `${plot} ${width}`;
    // The width is 0 while another result is in front.
    if (width === 0 || key === wanted) return;
    wanted = key;
    frame.ariaBusy = "true";
    tell(message, "Drawing…");
    if (!drawn.has(key)) drawn.set(key, send(withOptions(request, { format: "svg", plot, width: Math.max(width, LEAST_WIDTH) }), { signal }).then(URL.createObjectURL));
    const [{ value, reason }] = await Promise.allSettled([drawn.get(key)]);
    if (reason) drawn.delete(key);
    if (key !== wanted) return;
    Object.assign(image, value ? { src: value, alt: `The clusters: ${plot} plot`, hidden: false } : { hidden: true });
    frame.ariaBusy = null;
    tell(message, reason?.message);
  }

  const observer = new ResizeObserver(show);
  observer.observe(frame);
  shown?.abort();
  const { signal } = (shown = new AbortController());
  signal.onabort = () => {
    observer.disconnect();
    drawn.forEach((url) => url.then(URL.revokeObjectURL, () => {}));
  };
  const choose = (chosen) => {
    plot = chosen;
    show();
  };
  const switcher = tabs("Picture", plots.map((each) => [each, TITLES[each] ?? each]), plot, choose);
  return element("section", { id: "pictures", className: "card" }, switcher, frame);
}
