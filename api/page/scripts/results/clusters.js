// The result of /v1/cluster, from the finding in plain words down to the method.

import { json } from "../api.js";
import { button, disclosure, element, hint, prose, row, table } from "../dom.js";
import { count, counted } from "../numbers.js";
import { withOptions } from "../request.js";
import { work } from "../work.js";
import { badge, curlCard, lead, patientButton, reportDownload, section, tableDownloads } from "./cards.js";
import { evidenceCard } from "./evidence.js";
import { pictureCard } from "./picture.js";
import { clusterCards, profileCard } from "./profiles.js";
import { rowsCard } from "./rows.js";
import { scoreList } from "./scores.js";

// These warnings are about the method, and don't put the finding in doubt.
const isTechnical = ({ code }) => ["one_hot", "sampled", "singular_covariance", "undefined_score"].includes(code);

export function showClusters(request, result, page) {
  const { used, clusters, rows } = result;
  // With `used`, the server doesn't choose an algorithm and k all over again.
  const settled = { ...request, options: { ...used, explain: false } };
  const labelsOnly = withOptions(settled, { details: false });
  const noise = rows - clusters.reduce((total, { size }) => total + size, 0);
  return [
    lead(
      request,
      `${counted(clusters.length, "cluster")} in ${counted(rows, "row")}`,
      [result.summary, noise > 0 && `No cluster holds ${counted(noise, "row")}.`].filter(Boolean).join(" "),
      result.warnings.filter((warning) => !isTechnical(warning)),
      row(tableDownloads(settled), reportDownload(request, "report.html")),
    ),
    profileCard(result),
    pictureCard(labelsOnly, result),
    evidenceCard(request, result, page),
    clusterCards(result),
    result.migration && migrationCard(result.migration),
    rowsCard(result),
    section("scores", "How well the clusters hold", scoreList(result.scores, page.catalog), method(result)),
    modelCard(labelsOnly, page),
    curlCard(request),
  ];
}

function method({ used, candidates, warnings }) {
  const line = ({ algorithm, metric, k, chosen, reason }) =>
    element("li", {}, element(chosen ? "strong" : "span", {}, `${algorithm} under ${metric}, ${counted(k, "cluster")}`), hint(reason));
  return [
    hint(`Method: ${used.algorithm} under the ${used.metric} metric.`),
    warnings.filter(isTechnical).map(({ message }) => hint(...prose(message))),
    candidates && disclosure("What was tried", element("ul", {}, candidates.map(line))),
  ];
}

function migrationCard(migration) {
  const line = ({ old, new: now, rows }) => [badge(old), badge(now), count(rows)];
  return section(
    "migration",
    "Against the earlier model",
    hint("The cluster that the earlier model gives these rows, and the one that they have now."),
    table(["Earlier model", "Now", "Rows"], migration.map(line)),
  );
}

function modelCard(request, page) {
  const about = hint("Save these clusters as a model. It gives the rows of a later file the same cluster numbers, and says what has changed.");
  const keep = async () => {
    const blob = await work("Saving the model", withOptions(request, { save: true }));
    if (!blob) return;
    const { model } = await json(blob);
    const next = button("Label another file", () => page.labelWith(model), "primary");
    about.replaceChildren("Saved on the server as ", element("code", {}, model.id), ". You will find it in step 3, under “Use a model”.");
    saver.replaceWith(next);
    next.focus({ preventScroll: true });
  };
  const saver = patientButton("Save as a model", keep);
  return section("keep", "Use them next month", about, row(saver));
}
