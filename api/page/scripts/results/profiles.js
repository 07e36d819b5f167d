// What the clusters are like: all of them in one table, and each on a card.

import { breakable, disclosure, element, hint, table } from "../dom.js";
import { count, counted, figure, figures, percent, score } from "../numbers.js";
import { badge, colorOf, rowName, section } from "./cards.js";

const MOST_CLUSTERS = 50;
// A phone has room for this many side by side.
const FEW_CLUSTERS = 3;
const FIRST_CARDS = 12;
const MOST_COLUMNS = 40;
// The effects, in standard deviations, from which each of the three shades starts.
const SHADES = [0.3, 0.7, 1.3];
// From which stability each word applies.
const STABILITY = [[0.85, "Stable"], [0.65, "Fairly stable"], [0, "Unstable"]];

const largest = (clusters) => clusters.toSorted((one, other) => other.size - one.size).slice(0, MOST_CLUSTERS);

export function profileCard({ profile, clusters, rows }) {
  if (!profile?.columns.length) return null;
  const wanted = new Set(largest(clusters).map(({ label }) => label));
  const shown = (values) => values.filter((_, at) => wanted.has(profile.labels[at]));
  const heading = (name, note) => element("th", { scope: "row" }, breakable(name), element("small", {}, note));

  function line({ column, feature, statistic, category, values, overall, effects }) {
    const isShare = statistic === "share";
    const all = [overall, ...shown(values)];
    const shades = [0, ...shown(effects)].map(shade);
    const cells = (isShare ? all.map(percent) : figures(all)).map((text, at) => element("td", { className: shades[at] }, text));
    return [heading(feature ? column : `${column}*`, isShare ? `is ${figure(category)}` : statistic), ...cells];
  }

  const sizes = [heading("Rows"), ...[rows, ...shown(profile.sizes)].map(count)];
  return section(
    "profile",
    "The clusters side by side",
    // The whole table comes first, as the last of many columns is out of sight.
    table(["Cluster", "All", ...shown(profile.labels).map(badge)], [sizes, ...profile.columns.map(line)]),
    hint(
      "Orange is above the whole table and purple below; the darker, the farther.",
      profile.columns.some(({ feature }) => !feature) && " Columns marked * took no part in the clustering.",
      wanted.size > FEW_CLUSTERS && " If some clusters are out of sight, scroll the table sideways.",
      profile.labels.length > MOST_CLUSTERS && ` The ${MOST_CLUSTERS} largest clusters are shown.`,
    ),
  );
}

function shade(effect) {
  const level = SHADES.filter((least) => Math.abs(effect) >= least).length;
  return level ? `${effect > 0 ? "above" : "below"}-${level}` : "";
}

export function clusterCards({ clusters }) {
  // In a very wide table, only the largest clusters come with a profile.
  const shown = largest(clusters).filter(({ summary }) => summary);
  if (shown.length === 0) return null;
  const columns = Object.keys(shown[0].center).slice(0, MOST_COLUMNS);
  const centres = columns.map((name) => figures(shown.map(({ center }) => center[name])));
  const cards = shown.map((cluster, at) => clusterCard(cluster, columns.map((name, column) => [name, centres[column][at]])));
  const grid = (some) => element("div", { className: "grid" }, some);
  return section(
    "profiles",
    "Each cluster",
    grid(cards.slice(0, FIRST_CARDS)),
    cards.length > FIRST_CARDS && disclosure(counted(cards.length - FIRST_CARDS, "more cluster"), grid(cards.slice(FIRST_CARDS))),
    clusters.length > shown.length && hint(`The ${shown.length} largest clusters are shown. The downloads label every row.`),
    shown.some(({ stability }) => stability != null) &&
      hint("Stability is how well a cluster comes back when part of the rows is clustered again: 1 is always, and near 0.5 it is just one of many ways to cut them."),
  );
}

function clusterCard({ label, summary, stability, keywords, typical_row: typical, typical_rows: several }, centre) {
  const word = stability != null && STABILITY.find(([least]) => stability >= least)[1];
  const values = centre.map(([name, text]) => [breakable(name), text, figure(typical.values[name])]);
  const excerpt = ({ id, index, values }) => element("li", {}, element("small", {}, rowName(index, id)), " ", Object.values(values).join(" "));
  return element(
    "article",
    { className: colorOf(label) },
    element("div", { className: "row" }, element("h3", {}, `Cluster ${label}`), word && element("small", {}, `${word}, ${score(stability)}`)),
    element("p", {}, summary),
    keywords?.some((keyword) => !summary.includes(keyword)) && element("small", {}, `Keywords: ${keywords.join(", ")}`),
    several?.length > 0 && disclosure("Typical rows", element("ul", {}, several.map(excerpt))),
    values.length > 0 && disclosure("Centre and a typical row", table(["Column", "Centre", rowName(typical.index, typical.id)], values)),
  );
}
