// The rows worth a second look, from `details`: the most unusual, and the least sure.

import { element, hint, table } from "../dom.js";
import { figure, score } from "../numbers.js";
import { badge, rowName, section } from "./cards.js";

const LISTED = 5;
const SURE = 0.75;

export function rowsCard({ details, labels, ids }) {
  if (!details) return null;
  const { outlier, distance, confidence, runner_up: runnerUp } = details;
  const measured = [...labels.keys()].filter((at) => distance[at] != null);
  if (measured.length === 0) return null;
  // Rows beyond all the fitted ones tie at 1, and then the farthest comes first.
  const unusual = first(measured, (one, other) => outlier[other] - outlier[one] || distance[other] - distance[one]);
  const contested = measured.filter((at) => labels[at] >= 0 && runnerUp[at] >= 0 && confidence[at] < SURE);
  const unsure = first(contested, (one, other) => confidence[one] - confidence[other]);
  const median = Float64Array.from(measured, (at) => distance[at]).sort()[measured.length >> 1];
  const start = (at) => [rowName(at, ids?.[at]), badge(labels[at])];
  const part = (title, headings, lines, about) =>
    lines.length > 0 && element("div", {}, element("h3", {}, title), table(["Row", "Cluster", ...headings], lines), hint(about));
  return section(
    "rows",
    "Rows worth a look",
    element(
      "div",
      { className: "grid" },
      part(
        "Most unusual",
        ["Distance"],
        unusual.map((at) => [...start(at), figure(distance[at], 3)]),
        `Distance is how far a row lies from its cluster. Half of the rows are within ${figure(median, 3)}. A far one may be a mistake, or a find.`,
      ),
      part(
        "Least sure",
        ["Or else", "Confidence"],
        unsure.map((at) => [...start(at), badge(runnerUp[at]), score(confidence[at])]),
        "Confidence is 1 deep inside a cluster, and falls towards its border with the next.",
      ),
    ),
    hint("The Excel and CSV downloads have these figures for every row."),
  );
}

/** The first few rows in this order, without sorting a million of them. */
function first(rows, order) {
  let best = [];
  for (const at of rows) {
    if (best.length < LISTED || order(at, best.at(-1)) < 0) best = [...best, at].sort(order).slice(0, LISTED);
  }
  return best;
}
