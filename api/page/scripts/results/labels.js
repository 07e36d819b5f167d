// The result of a model's predict: the clusters of a later file, and what has drifted since the fit.

import { button, element, hint, prose, row, table } from "../dom.js";
import { describeModel } from "../form/models.js";
import { count, counted, percent } from "../numbers.js";
import { badge, curlCard, lead, section, tableDownloads } from "./cards.js";
import { rowsCard } from "./rows.js";

export function showLabels(request, result, page) {
  const { drift, labels, rows } = result;
  const hasDrifted = drift.columns?.length > 0 || drift.clusters?.length > 0;
  const verdict = hasDrifted
    ? "These rows differ from those that the model was made from, so its clusters may no longer suit them."
    : "These rows look like those that the model was made from.";
  return [
    lead(
      request,
      `${counted(rows, "row")} labelled`,
      drift.note ? `Do they differ from the rows that the model was made from? ${drift.note}` : verdict,
      // The drift has a card of its own.
      result.warnings.filter(({ code }) => code !== "drift"),
      row(tableDownloads(request)),
      hint(`Model: ${describeModel(request.model)}`),
    ),
    hasDrifted &&
      section(
        "drift",
        "What has changed",
        element("ul", {}, changes(drift).map((text) => element("li", {}, prose(text)))),
        hint("First check that the columns have the same units and codes. If the change is real, cluster this file afresh: clusters that come back keep their numbers."),
        row(button("Set up a new clustering", () => page.succeed(request.model))),
      ),
    sizesCard(labels),
    rowsCard(result),
    curlCard(request),
  ];
}

const changes = ({ columns, clusters }) => [
  ...(columns ?? []).map(({ summary }) => `${summary}.`),
  ...(clusters ?? []).map(
    ({ label, share, fitted_share: before }) => `Cluster ${label} holds ${percent(share)} of the rows, against ${percent(before)} at the fit.`,
  ),
];

function sizesCard(labels) {
  const sizes = new Map();
  for (const label of labels) sizes.set(label, (sizes.get(label) ?? 0) + 1);
  const line = ([label, size]) => [
    badge(label),
    element("meter", { max: labels.length, value: size, className: "strong", ariaHidden: "true" }),
    count(size),
    percent(size / labels.length),
  ];
  const lines = [...sizes].sort(([one], [other]) => one - other).map(line);
  return section("sizes", "Rows in each cluster", table(["Cluster", "", "Rows", "Share"], lines));
}
