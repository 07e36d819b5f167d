// The parts that both kinds of result have.

import { button, card, element, prose } from "./dom.js";
import { currentKey } from "./key.js";
import { curlLine } from "./request.js";
import { work } from "./work.js";

export const withOptions = (request, options) => ({ ...request, options: { ...request.options, ...options } });

/** A button that runs `request` in another format and saves the answer as TABLE-`suffix`. */
export function download(text, request, suffix, className) {
  const format = suffix.split(".").pop();
  const name = `${request.file.name.replace(/\.\w+(\.gz)?$/, "")}-${suffix}`;
  const save = async () => {
    const blob = await work("Preparing the download", withOptions(request, { format }));
    if (!blob) return;
    const href = URL.createObjectURL(blob);
    element("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  };
  return button(text, save, className);
}

export const notes = (warnings) =>
  warnings.length > 0 &&
  element("ul", { className: "notes" }, warnings.map(({ message }) => element("li", {}, prose(message))));

export function curlCard(request) {
  const line = element("pre", { id: "curl" }, curlLine(request, Boolean(currentKey())));
  const said = element("small", { role: "status" });
  const copy = async () => {
    getSelection().selectAllChildren(line);
    // The clipboard is closed to pages that come over plain HTTP from another machine.
    const copied = await navigator.clipboard?.writeText(line.textContent).then(() => true, () => false);
    said.textContent = copied ? "Copied" : "Selected: now copy it";
  };
  const heading = element("h2", {}, "The same from a terminal");
  return card(element("div", { className: "row" }, heading, said, button("Copy", copy)), line);
}
