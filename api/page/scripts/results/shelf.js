// Keeps the latest result of each operation, shows one of them, and says when it is out of date.

import { byId, element, tabs } from "../dom.js";
import { isSame } from "../request.js";

const TITLES = { cluster: "Clusters", compare: "Comparison", predict: "Labelled rows" };

export class Shelf {
  kept = new Map();

  /** `requestFor` gives the request that the form would now make for an operation. */
  constructor(requestFor, runAgain) {
    this.requestFor = requestFor;
    byId("again").onclick = () => runAgain(this.shown);
  }

  put(request, cards) {
    const { operation } = request;
    this.kept.set(operation, { request, node: element("div", { className: "cards" }, cards) });
    const pairs = [...this.kept.keys()].map((each) => [each, TITLES[each]]);
    if (pairs.length > 1) byId("kept").replaceChildren(tabs("Result", pairs, operation, (each) => this.#show(each)));
    this.#show(operation);
    byId("output").focus({ preventScroll: true });
    byId("output").scrollIntoView();
  }

  markOld() {
    if (!this.shown) return;
    const { request } = this.kept.get(this.shown);
    const now = this.requestFor(this.shown);
    byId("old").hidden = isSame(request, now);
    byId("old-reason").textContent =
      now.file === request.file
        ? "This result is old: the settings have changed."
        : `This result is old: it is for ${request.file.name}, and you have chosen another file.`;
  }

  #show(operation) {
    this.shown = operation;
    byId("result").replaceChildren(this.kept.get(operation).node);
    this.markOld();
  }
}
