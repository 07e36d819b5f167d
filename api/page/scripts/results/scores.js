// Scores, each with what it means.

import { disclosure, element } from "../dom.js";
import { score } from "../numbers.js";

const LEADING = ["silhouette", "accuracy", "ari", "noise_share"];

export function scoreList(scores, catalog) {
  // Most algorithms leave no row out, and some metrics lack a score.
  const names = Object.keys(scores).filter((name) => scores[name] != null && (name !== "noise_share" || scores[name] > 0));
  const item = (name) => {
    const { title, meaning } = catalog.scores[name];
    return element(
      "div",
      {},
      element("dt", {}, title),
      element("dd", { className: "value" }, score(scores[name])),
      element("dd", {}, meaning),
    );
  };
  const list = (some) => some.length > 0 && element("dl", { className: "scores grid" }, some.map(item));
  const others = list(names.filter((name) => !LEADING.includes(name)));
  return [list(LEADING.filter((name) => names.includes(name))), others && disclosure("More scores", others)];
}
