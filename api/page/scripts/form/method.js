// Step 3: what to run. Every choice and option comes from the catalogue.

import { byId, prose } from "../dom.js";
import { field } from "./fields.js";
import { Models } from "./models.js";

const OPERATIONS = {
  cluster: { action: "Find clusters", prominent: ["k", "algorithm", "metric"] },
  compare: { action: "Compare", prominent: ["k", "metrics", "algorithms"] },
  predict: { action: "Label the rows", prominent: [] },
};
// These shape the answer, which is the page's own affair.
const UNOFFERED = ["format", "plot", "width", "title", "save", "store", "explain"];
// Where the page differs from the catalogue: plainer names, and the details that a result shows.
const OWN_WORDS = {
  k: { label: "Number of clusters (k)" },
  algorithm: { label: "Algorithm" },
  algorithms: { label: "Algorithms" },
  metric: { label: "Metric" },
  metrics: { label: "Metrics" },
  details: { default: true },
};

export class Method {
  operation = "cluster";

  constructor(catalog, isSetElsewhere, onChange) {
    Object.assign(this, { catalog, isSetElsewhere, onChange, models: new Models(onChange) });
    byId("operation").onchange = ({ target }) => this.switchTo(target.value);
    byId("method-fields").onchange = ({ target: { name } }) => {
      if (name !== "algorithm" && name !== "metric") return;
      this.switchTo(this.operation);
      byId("method-card").elements[name].focus();
    };
    byId("method-card").oninput = () => this.#changed();
    byId("reset").onclick = () => this.switchTo(this.operation, {});
    this.reset();
  }

  /** Back to the defaults, since settings that suit one table can silently spoil the next. */
  reset() {
    this.entered = { cluster: {}, compare: {}, predict: {} };
    this.switchTo(this.operation);
  }

  /** What was entered, less the options of algorithms and metrics that are no longer chosen. */
  settings(operation) {
    const schemas = this.#schemas(operation);
    const entries = Object.entries({ details: true, ...this.entered[operation] });
    return Object.fromEntries(entries.filter(([name, value]) => name in schemas && value != null));
  }

  switchTo(operation, values = this.entered[operation]) {
    this.operation = operation;
    this.entered[operation] = values;
    const { action, prominent } = OPERATIONS[operation];
    const schemas = this.#schemas(operation);
    const fields = (names) => names.map((name) => field(name, schemas[name], values));
    byId("method-fields").replaceChildren(...fields(prominent.filter((name) => name in schemas)));
    byId("more-fields").replaceChildren(...fields(Object.keys(schemas).filter((name) => !prominent.includes(name))));
    byId("method-card").elements.operation.value = byId("request").dataset.operation = operation;
    byId("run").textContent = action;
    if (operation === "cluster") this.#guide();
    if (operation === "predict") this.models.load();
    this.#changed();
  }

  /** Name what is set under "More options", which may be closed. */
  #changed() {
    const schemas = this.#schemas(this.operation);
    const isHidden = ([name, value]) => !OPERATIONS[this.operation].prominent.includes(name) && value !== schemas[name].default;
    const hidden = Object.entries(this.settings(this.operation)).filter(isHidden);
    byId("also-set").textContent = hidden.map(([name, value]) => (typeof value === "object" ? name : `${name}=${value}`)).join(", ");
    byId("also").hidden = hidden.length === 0;
    this.onChange();
  }

  #chosen(choice, operation = this.operation) {
    return this.catalog[`${choice}s`].find(({ name }) => name === this.entered[operation][choice]);
  }

  #schemas(operation) {
    const { operations, algorithms } = this.catalog;
    const own = operations.find(({ name }) => name === operation).options;
    const [algorithm, metric] = ["algorithm", "metric"].map((choice) => this.#chosen(choice, operation)?.options);
    // `auto` has no entry, and takes only the number of clusters.
    const auto = { k: algorithms.find(({ options }) => options.k).options.k };
    // Predict's other options are for a neighbour index.
    const all = operation === "predict" ? { details: own.details } : { ...(algorithm ?? auto), ...metric, ...own };
    const offered = Object.keys(all).filter((name) => !UNOFFERED.includes(name) && !this.isSetElsewhere(name));
    return Object.fromEntries(offered.map((name) => [name, { ...all[name], ...OWN_WORDS[name] }]));
  }

  /** Describe the two choices, and grey out what the other one rules out. */
  #guide() {
    for (const [choice, other] of [["algorithm", "metric"], ["metric", "algorithm"]]) {
      const menu = byId("method-card").elements[choice];
      const allowed = this.#chosen(other)?.[`${choice}s`];
      for (const option of menu.options) option.disabled = option.index > 0 && allowed?.includes(option.value) === false;
      menu.nextSibling.replaceChildren(...prose(this.#chosen(choice)?.description ?? "Chosen to suit the table."));
    }
  }
}
