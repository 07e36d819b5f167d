// Joins the form to the results. The steps in form/ make a request, work.js runs it through api.js,
// and a view in results/ shows the answer.

import { call, json } from "./api.js";
import { byId } from "./dom.js";
import { Method } from "./form/method.js";
import { Source } from "./form/source.js";
import { withOptions } from "./request.js";
import { showClusters } from "./results/clusters.js";
import { showComparison } from "./results/comparison.js";
import { showLabels } from "./results/labels.js";
import { Shelf } from "./results/shelf.js";
import { complain, work } from "./work.js";

const VIEWS = {
  cluster: { doing: "Clustering", show: showClusters },
  compare: { doing: "Comparing", show: showComparison },
  predict: { doing: "Labelling", show: showLabels },
};

/** Its methods are what the buttons of a result can do. */
class Page {
  constructor(catalog) {
    this.catalog = catalog;
    const onChange = () => this.shelf.markOld();
    this.shelf = new Shelf((operation) => this.#request(operation), (operation) => this.#submit(operation));
    this.source = new Source(catalog, onChange, () => this.#startOver());
    this.method = new Method(catalog, this.source.owns, onChange);
    byId("method-card").addEventListener("submit", () => this.#submit(this.method.operation));
  }

  /** Cluster the table of an earlier request with other settings, which the form then shows. */
  cluster(earlier, settings) {
    this.method.switchTo("cluster", { ...settings });
    this.#run(this.#request("cluster", earlier.table));
  }

  /** Set the form to a model, and ask for the file to label. */
  labelWith(model) {
    this.method.models.prefer(model.id);
    this.method.switchTo("predict");
    byId("file").click();
    byId("drop").scrollIntoView({ block: "center" });
  }

  /** Set the form to a new clustering that keeps a model's numbers. The columns are still to check. */
  succeed(model) {
    this.method.switchTo("cluster", { align_to: model.id, k: model.used.k });
    byId("run").focus();
  }

  /** A request remembers its two halves, `table` and `settings`, so that either can be used again. */
  #request(operation, table = this.source.table()) {
    const settings = this.method.settings(operation);
    const request = { operation, file: table.file, table, settings, options: { ...table.reading, ...settings } };
    return operation === "predict" ? { ...request, model: this.method.models.chosen } : withOptions(request, table.columns);
  }

  #submit(operation) {
    const request = this.#request(operation);
    if (operation === "predict" && !request.model) complain(new Error("Choose a saved model, or import one."));
    else this.#run(request);
  }

  async #run(request) {
    const { doing, show } = VIEWS[request.operation];
    this.running?.abort();
    const blob = await work(doing, request, (this.running = new AbortController()), (error) => this.#recover(request, error));
    if (blob) this.shelf.put(request, show(request, await json(blob), this));
  }

  /** The page asks for `details` unbidden, so it does without where a model or a limit rules them out. */
  #recover({ operation, settings, table }, error) {
    if (settings.details !== true || !/drop `details`/i.test(error.message)) return complain(error);
    this.method.switchTo(operation, { ...settings, details: "false" });
    this.#run(this.#request(operation, table));
  }

  #startOver() {
    this.running?.abort();
    complain(null);
    this.method.reset();
  }
}

for (const form of document.forms) form.addEventListener("submit", (event) => event.preventDefault());
json(call("v1/catalog"))
  .then((catalog) => {
    new Page(catalog);
    byId("request").inert = false;
  })
  .catch(complain);
