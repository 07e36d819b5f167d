// Joins the steps to the results. source.js, columns.js and method.js make a request, work.js runs
// it through api.js, and clusters.js or comparison.js shows the answer.

import { call } from "./api.js";
import { showClusters } from "./clusters.js";
import { showComparison } from "./comparison.js";
import { byId, tell } from "./dom.js";
import { Method } from "./method.js";
import { Source } from "./source.js";
import { cancelWork, work } from "./work.js";

async function start() {
  const catalog = await (await call("v1/catalog")).json();
  const placeholder = [...byId("result").children];
  const source = new Source(catalog, () => {
    cancelWork();
    byId("result").replaceChildren(...placeholder);
  });
  const method = new Method(catalog, source.owns);

  async function run() {
    const options = { ...method.options(), ...source.options() };
    const request = { operation: method.operation, file: source.file, options };
    const isCluster = request.operation === "cluster";
    const answer = work(isCluster ? "Clustering" : "Comparing", request);
    byId("result").replaceChildren();
    byId("output").focus();
    const blob = await answer;
    if (!blob) return;
    const result = JSON.parse(await blob.text());
    const cards = isCluster ? showClusters(request, result, catalog) : showComparison(request, result, adopt);
    byId("result").replaceChildren(...cards.filter(Boolean));
    byId("output").scrollIntoView();
  }

  function adopt(recommendation) {
    method.switchTo("cluster", { ...recommendation });
    run();
  }

  byId("request").addEventListener("submit", () => byId("method-card").hidden || run());
  byId("request").inert = false;
}

byId("request").addEventListener("submit", (event) => event.preventDefault());
start().catch((error) => tell(byId("error"), error.message));
