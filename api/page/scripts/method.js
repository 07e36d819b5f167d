// Step 3: what to run. Every choice and option comes from the catalogue.

import { byId, prose } from "./dom.js";
import { field } from "./fields.js";

const OPERATIONS = {
  cluster: { action: "Find clusters", prominent: ["algorithm", "metric", "k"] },
  compare: { action: "Compare", prominent: ["metrics", "algorithms", "k"] },
};
// The page asks for formats and pictures itself, and has no use for a saved model.
const UNOFFERED = ["format", "plot", "save", "explain"];

export class Method {
  operation = "cluster";
  entered = { cluster: {}, compare: {} };

  constructor(catalog, isSetElsewhere) {
    Object.assign(this, { catalog, isSetElsewhere });
    byId("operation").onchange = ({ target }) => this.switchTo(target.value);
    byId("method-fields").onchange = ({ target: { name } }) => {
      if (name !== "algorithm" && name !== "metric") return;
      this.switchTo(this.operation);
      byId("request").elements[name].focus();
    };
    this.switchTo("cluster");
  }

  /** What was entered, less the options of algorithms and metrics that are no longer chosen. */
  options() {
    const schemas = this.#schemas();
    return Object.fromEntries(Object.entries(this.entered[this.operation]).filter(([name]) => name in schemas));
  }

  switchTo(operation, values = this.entered[operation]) {
    this.operation = operation;
    this.entered[operation] = values;
    const { action, prominent } = OPERATIONS[operation];
    const schemas = this.#schemas();
    const fields = (names) => names.map((name) => field(name, schemas[name], values));
    byId("method-fields").replaceChildren(...fields(prominent.filter((name) => name in schemas)));
    byId("more-fields").replaceChildren(...fields(Object.keys(schemas).filter((name) => !prominent.includes(name))));
    byId("request").elements.operation.value = operation;
    byId("run").textContent = action;
    if (operation === "cluster") this.#guide();
  }

  #chosen(choice) {
    return this.catalog[`${choice}s`].find(({ name }) => name === this.entered[this.operation][choice]);
  }

  #schemas() {
    const { operations, algorithms } = this.catalog;
    const own = operations.find(({ name }) => name === this.operation).options;
    // `auto` has no entry, and takes only the number of clusters.
    const algorithm = this.#chosen("algorithm")?.options ?? { k: own.k ?? algorithms.find(({ options }) => options.k).options.k };
    const all = Object.entries({ ...algorithm, ...this.#chosen("metric")?.options, ...own });
    return Object.fromEntries(all.filter(([name]) => !UNOFFERED.includes(name) && !this.isSetElsewhere(name)));
  }

  /** Describe the two choices, and grey out what the other one rules out. */
  #guide() {
    for (const [choice, other] of [["algorithm", "metric"], ["metric", "algorithm"]]) {
      const menu = byId("request").elements[choice];
      const allowed = this.#chosen(other)?.[`${choice}s`];
      for (const option of menu.options) option.disabled = option.index > 0 && allowed?.includes(option.value) === false;
      menu.nextSibling.replaceChildren(...prose(this.#chosen(choice)?.description ?? "Chosen to suit the table."));
    }
  }
}
