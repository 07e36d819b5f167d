// The evidence for each number of clusters, as bars that can be pressed to try that number.

import { element, hint } from "../dom.js";
import { counted, score } from "../numbers.js";
import { isSame, withOptions } from "../request.js";
import { section } from "./cards.js";

// So that scores that hardly differ get bars that hardly differ.
const LEAST_SPAN = 1;

// A run with k given has no evidence of its own, so it shows that of the run that chose k.
let choice = null;

export function evidenceCard(request, result, page) {
  const found = result.used.k ?? result.clusters.length;
  if (result.by_k) choice = { request, byK: result.by_k, best: found };
  if (!choice || choice.byK.length < 2 || !isSame(choice.request, withOptions(request, { k: null }))) return null;
  const { byK, best } = choice;
  const scores = byK.map((each) => each.score);
  const high = Math.max(...scores);
  const span = Math.max(high - Math.min(...scores), LEAST_SPAN);

  function bar({ k, score: evidence, silhouette, too_small: isTooSmall }) {
    const fill = element("span", { className: "fill" });
    fill.style.height = `${100 - (90 * (high - evidence)) / span}%`;
    return element(
      "button",
      {
        type: "button",
        className: isTooSmall ? "passed-over" : "",
        ariaLabel: `Try ${counted(k, "cluster")}`,
        ariaPressed: String(k === found),
        title: `Evidence ${score(evidence)}, silhouette ${score(silhouette)}`,
        onclick: () => page.cluster(request, { ...request.settings, k: k === best ? undefined : k }),
      },
      element("small", {}, score(evidence)),
      element("span", { className: "track" }, fill),
      element("strong", {}, k),
    );
  }

  return section(
    "evidence",
    "How many clusters?",
    element("p", {}, `Nearkin chose ${best}. Press another number to cluster with it.`),
    element("div", { className: "bars" }, byK.toSorted((one, other) => one.k - other.k).map(bar)),
    hint(
      "The taller the bar, the more cleanly the rows fall into that many clusters. The bars do not start at zero.",
      byK.some((each) => each.too_small) && " A striped one was passed over, as it has too small a cluster.",
    ),
  );
}
