// The result of /v1/cluster.

import { curlCard, download, notes } from "./cards.js";
import { card, counted, decimal, element, table } from "./dom.js";
import { choices } from "./fields.js";
import { pictureCard } from "./picture.js";

const MOST_PROFILES = 50;
const COLORS = 8;

export function showClusters(request, result, catalog) {
  const { used, clusters, rows } = result;
  // With `used`, the server doesn't choose an algorithm and k all over again.
  const settled = { ...request, options: { ...used, explain: false } };
  const plots = choices(catalog.operations.find(({ name }) => name === "cluster").options.plot);
  // In a very wide table, only the largest clusters come with a profile.
  const profiled = clusters.filter(({ summary }) => summary).slice(0, MOST_PROFILES);
  const noise = rows - clusters.reduce((total, { size }) => total + size, 0);
  return [
    card(
      element(
        "div",
        { className: "row" },
        element("h2", { id: "headline" }, `${counted(clusters.length, "cluster")} in ${counted(rows, "row")}`),
        download("Download labelled table", settled, "clusters.csv", "primary"),
        download("Download report", request, "report.html"),
      ),
      result.summary && element("p", { id: "summary" }, result.summary),
      element("p", {}, `Found by ${used.algorithm} under the ${used.metric} metric.`, noise > 0 && ` Noise: ${counted(noise, "row")}.`),
      notes(result.warnings),
    ),
    pictureCard(settled, plots.filter((plot) => plot !== "confusion" || used.target)),
    element("div", { id: "profiles" }, profiled.map(profile)),
    clusters.length > profiled.length && element("small", {}, `The ${profiled.length} largest clusters are shown.`),
    card(element("h2", {}, "Scores"), scores(result.scores), result.candidates && tried(result.candidates)),
    curlCard(request),
  ];
}

const percent = (share) => share.toLocaleString("en", { style: "percent", maximumSignificantDigits: 2 });
const cell = (value) => (typeof value === "number" || value == null ? figures(value) : String(value));
const figures = (number) =>
  Math.abs(number) < 1 && number ? number.toLocaleString("en", { maximumSignificantDigits: 3 }) : decimal(number);
const disclosure = (title, content) => element("details", {}, element("summary", {}, title), content);

function profile({ label, summary, traits, center, keywords, typical_row: typical, typical_rows: several }) {
  const line = ({ column, statistic, category, value, overall }) =>
    statistic === "share"
      ? [`${column}: ${cell(category)}`, percent(value), percent(overall)]
      : [`${column} (${statistic})`, cell(value), cell(overall)];
  const values = Object.entries(typical.values).map(([name, value]) => [name, cell(center[name]), cell(value)]);
  const excerpt = ({ id, index, values }) => [String(id ?? `Row ${index}`), Object.values(values).join("")];
  return element(
    "article",
    { className: `card color-${label % COLORS}` },
    element("h3", {}, `Cluster ${label}`),
    element("p", {}, summary),
    element(
      "div",
      {},
      traits.length > 0 && disclosure("In numbers", table(["Column", "Here", "Overall"], traits.map(line))),
      keywords?.length > 0 && disclosure("Keywords", element("p", {}, keywords.join(", "))),
      several?.length > 0 && disclosure("Typical rows", table(["Row", "Text"], several.map(excerpt))),
      values.length > 0 && disclosure("Centre and a typical row", table(["Column", "Centre", String(typical.id ?? `Row ${typical.index}`)], values)),
    ),
  );
}

function scores(byName) {
  const score = ([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, decimal(value)));
  return element("dl", { className: "scores" }, Object.entries(byName).map(score));
}

function tried(candidates) {
  const lines = candidates.map(({ algorithm, metric, k, chosen, reason }) =>
    [element(chosen ? "strong" : "span", {}, algorithm), metric, decimal(k), reason]);
  return disclosure("What was tried", table(["Algorithm", "Metric", "k", "Why it won or lost"], lines));
}
