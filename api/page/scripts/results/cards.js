// The parts that several kinds of result have.

import { button, card, element, hint, prose, row, save } from "../dom.js";
import { currentKey } from "../key.js";
import { curlLine, withOptions } from "../request.js";
import { work } from "../work.js";

const COLORS = 8;

/** A card with a heading. */
export const section = (id, title, ...children) =>
  element("section", { id, className: "card" }, element("h2", {}, title), children);

/** The first card: the finding in plain words, the warnings, and what can be done with it. */
export function lead(request, headline, summary, warnings, ...rest) {
  return card(
    element("div", {}, element("small", { id: "source" }, request.file.name), element("h2", { id: "headline" }, headline)),
    summary && element("p", { id: "summary" }, prose(summary)),
    warnings.length > 0 && element("ul", { className: "notes" }, warnings.map(({ message }) => element("li", {}, prose(message)))),
    rest,
  );
}

export const colorOf = (label) => (label < 0 ? "" : `color-${label % COLORS}`);

/** A cluster's number beside its colour. */
export const badge = (label) => element("span", { className: `cluster ${colorOf(label)}` }, label < 0 ? "none" : label);

/** A row's id, or else its number counted from 1, as in the server's messages. */
export const rowName = (index, id) => (id == null ? `Row ${index + 1}` : `ID ${id}`);

/** A button that does its `action` once at a time, however often it is pressed. */
export function patientButton(text, action, className) {
  const press = async ({ detail: clicks }) => {
    if (node.ariaBusy || clicks > 1) return;
    node.ariaBusy = "true";
    await action().finally(() => (node.ariaBusy = null));
  };
  const node = button(text, press, className);
  return node;
}

/** A button that runs `request` in another format and saves the answer as TABLE-`suffix`. */
export function download(text, request, suffix, className) {
  const format = suffix.split(".").pop();
  const name = `${request.file.name.replace(/\.\w+(\.gz)?$/, "")}-${suffix}`;
  const fetchAndSave = async () => {
    const blob = await work(`Preparing ${name}`, withOptions(request, { format }));
    if (blob) save(blob, name);
  };
  return patientButton(text, fetchAndSave, className);
}

/** The user's table with each row's cluster. */
export const tableDownloads = (request) => [
  download("Download for Excel", request, "clusters.xlsx", "primary"),
  download("Download CSV", request, "clusters.csv"),
];

export const reportDownload = (request, suffix) =>
  download("Download report", withOptions(request, { title: request.file.name }), suffix);

export function curlCard(request) {
  const line = element("pre", { id: "curl" }, curlLine(request, Boolean(currentKey())));
  const said = element("small", { role: "status" });
  const copy = async () => {
    getSelection().selectAllChildren(line);
    // The clipboard is closed to pages that come over plain HTTP from another machine.
    const copied = await navigator.clipboard?.writeText(line.textContent).then(() => true, () => false);
    said.textContent = copied ? "Copied" : "Selected: now copy it";
  };
  return card(
    row(element("h2", {}, "The same from a terminal"), said, button("Copy", copy)),
    line,
    !request.file.url && hint(`Run it in the folder that holds ${request.file.name}.`),
  );
}
