// The result of /v1/compare. Its bars are drawn here: asking for a picture would run it all again.

import { button, element, hint, prose, row, table } from "../dom.js";
import { counted } from "../numbers.js";
import { curlCard, download, lead, reportDownload, section } from "./cards.js";

export function showComparison(request, result, page) {
  const { ranking, used } = result;
  const max = Math.max(1, ...ranking.map(({ score }) => score));
  const unscored = result.results.filter(({ status }) => status !== "ok");
  const { title, meaning } = page.catalog.scores[used.score];
  const line = ({ metric, algorithm, score, spread, within_noise: tied }) => [
    `${metric} / ${algorithm}`,
    element("meter", { max, value: score, className: tied ? "strong" : "", ariaHidden: "true" }),
    element("span", { className: "figure" }, score.toFixed(3), element("small", {}, ` ± ${spread.toFixed(3)}`)),
    tied ? "yes" : "no",
  ];
  const excuse = ({ metric, algorithm, reason }) => element("li", {}, `${metric} / ${algorithm}`, hint(...prose(reason)));
  return [
    lead(
      request,
      `${counted(ranking.length, "method")} compared`,
      result.summary,
      // The summary already says when the differences are within noise.
      result.warnings.filter(({ code }) => code !== "within_noise"),
      row(
        button("Cluster with the best", () => page.cluster(request, result.recommendation), "primary"),
        download("Download results", request, "comparison.csv"),
        reportDownload(request, "comparison.html"),
      ),
    ),
    section(
      "ranking",
      "Ranking",
      hint(`${title} (${used.score}). ${meaning} After ± comes how much it varies between parts of the table.`),
      table(["Metric / algorithm", "", "Score", "Level with the best"], ranking.map(line)),
    ),
    unscored.length > 0 && section("not-run", "Not run", element("ul", {}, unscored.map(excuse))),
    curlCard(request),
  ];
}
