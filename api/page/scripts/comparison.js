// The result of /v1/compare. Its bars are drawn here: asking for a picture would run it all again.

import { curlCard, download, notes } from "./cards.js";
import { button, card, counted, element, prose, table } from "./dom.js";

export function showComparison(request, result, adopt) {
  const { ranking, used } = result;
  const max = Math.max(1, ...ranking.map(({ score }) => score));
  const unscored = result.results.filter(({ status }) => status !== "ok");
  const line = ({ metric, algorithm, score, spread, within_noise: tied }) => [
    `${metric} / ${algorithm}`,
    element("meter", { max, value: score, className: tied ? "tied" : "", ariaHidden: "true" }),
    element("span", { className: "figure" }, score.toFixed(3), element("small", {}, ` ± ${spread.toFixed(3)}`)),
    tied ? "yes" : "no",
  ];
  return [
    card(
      element(
        "div",
        { className: "row" },
        element("h2", { id: "headline" }, `${counted(ranking.length, "method")} compared`),
        button("Cluster with the best", () => adopt(result.recommendation), "primary"),
        download("Download results", request, "comparison.csv"),
        download("Download report", request, "comparison.html"),
      ),
      element("p", {}, prose(result.summary)),
      // The summary already says when the differences are within noise.
      notes(result.warnings.filter(({ code }) => code !== "within_noise")),
    ),
    element(
      "div",
      { id: "ranking", className: "card" },
      element("h2", {}, "Ranking"),
      table(["Metric / algorithm", "", used.score, "Level with the best"], ranking.map(line)),
    ),
    unscored.length > 0 &&
      card(
        element("h2", {}, "Not run"),
        table(["Metric", "Algorithm", "Why"], unscored.map(({ metric, algorithm, reason }) => [metric, algorithm, prose(reason)])),
      ),
    curlCard(request),
  ];
}
