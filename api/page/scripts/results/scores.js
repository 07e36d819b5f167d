// Scores, each with what it means. docs/scores.md has the definitions.

import { disclosure, element } from "../dom.js";
import { percent, score } from "../numbers.js";

const MEANINGS = {
  silhouette: ["Separation", "How much nearer rows are to their own cluster than to the next, from −1 to 1. Above 0.5 is well apart; long or curved clusters score low even when they are clear."],
  accuracy: ["Match with the target", "The share of rows in their known class, once each cluster is paired with a class."],
  ari: ["Agreement with the target", "Whether rows of one class share a cluster. 1 is a perfect match, and 0 is no better than chance."],
  noise_share: ["Left out", "The share of rows that no cluster holds."],
  davies_bouldin: ["Overlap", "The clusters' width against the gaps between them. Lower is better, and 0 is the best."],
  calinski_harabasz: ["Contrast", "The spread between clusters against that within them. Higher is better, among results for one table."],
  ami: ["Shared information, beyond chance", "How much a row's cluster tells about its class. 1 is everything, and 0 is no more than chance."],
  nmi: ["Shared information", "How much a row's cluster tells about its class, from 0 to 1. It flatters many small clusters."],
  homogeneity: ["Purity", "1 when every cluster holds a single class."],
  completeness: ["Completeness", "1 when every class lies in a single cluster."],
  v_measure: ["Purity and completeness", "The harmonic mean of the two, from 0 to 1."],
  fmi: ["Matching pairs", "How far the pairs of rows that share a cluster are those that share a class, from 0 to 1."],
  f_measure: ["Best cluster per class", "How well each class is covered by its best cluster, and by nothing else, from 0 to 1."],
  g_means: ["Best cluster per class, geometric", "How well each class matches its best cluster, by the geometric mean, from 0 to 1."],
  evidence: ["Evidence", "How cleanly the method parts the rows into clusters of fair size. Higher is better."],
};
const LEADING = ["silhouette", "accuracy", "ari", "noise_share"];
const SHARES = ["accuracy", "noise_share"];

/** A score's plain name and its meaning. */
export const meaningOf = (name) => MEANINGS[name] ?? [name, "Higher is better."];

export function scoreList(scores) {
  // Most algorithms leave no row out, and some metrics lack a score.
  const names = Object.keys(scores).filter((name) => scores[name] != null && (name !== "noise_share" || scores[name] > 0));
  const item = (name) => {
    const [title, meaning] = meaningOf(name);
    return element(
      "div",
      {},
      element("dt", {}, title, " ", element("code", {}, name)),
      element("dd", { className: "value" }, SHARES.includes(name) ? percent(scores[name]) : score(scores[name])),
      element("dd", {}, meaning),
    );
  };
  const list = (some) => some.length > 0 && element("dl", { className: "scores grid" }, some.map(item));
  const others = list(names.filter((name) => !LEADING.includes(name)));
  return [list(LEADING.filter((name) => names.includes(name))), others && disclosure("More scores", others)];
}
