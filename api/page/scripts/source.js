// Step 1: the file, how it is read, and the look at it that fills step 2.

import { call, send } from "./api.js";
import { Columns } from "./columns.js";
import { byId, counted, tell } from "./dom.js";
import { choices, field, forms } from "./fields.js";

// The cheapest request that reports a table's columns, whatever their types.
const INSPECTION = { algorithm: "kmeans", k: 1, restarts: 1, metric: "gower", explain: false };
// Some files can't be read until a column is settled, so these must not wait for step 2.
const COLUMN_FIXES = ["ignore", "types", "levels"];
// With one of these changed, the file may have other columns.
const RENAMING = ["delimiter", "header", "header_rows", "skip", "encoding", "sheet", "as_vector"];
const NOT_READING = ["seed", "format", "details"];

export class Source {
  file = null;
  reading = {};

  constructor(catalog, onNewFile) {
    const optionsOf = (name) => catalog.operations.find((entry) => entry.name === name).options;
    const schemas = optionsOf("cluster");
    // A saved model fixes everything but the reading, so those options are what `predict` takes.
    const names = Object.keys(optionsOf("predict")).filter((name) => name in schemas && !NOT_READING.includes(name));
    this.schemas = Object.fromEntries([...names, ...COLUMN_FIXES].map((name) => [name, schemas[name]]));
    this.columns = new Columns(choices(forms(schemas.types)[0].additionalProperties), () => this.inspect());
    this.onNewFile = onNewFile;
    byId("file-note").textContent = Object.keys(catalog.files).join(", ");
    this.#showFields();
    this.#listen();
  }

  /** Whether steps 1 and 2 set this option. */
  owns = (name) => name in this.schemas || name in this.columns.options();

  options() {
    const own = this.columns.options();
    const joined = (name) => [...(this.reading[name] ?? []), ...own[name]];
    const types = joined("types").map((entry) => entry.match(/^(.*?):?([^:]*)$/s).slice(1));
    return { ...this.reading, ...own, ignore: joined("ignore"), types: Object.fromEntries(types) };
  }

  choose(file, target) {
    this.file = file;
    this.reading = {};
    this.columns.reset(target);
    this.#showFields();
    byId("file-name").textContent = file.name;
    byId("columns-card").hidden = byId("method-card").hidden = true;
    this.onNewFile();
    this.inspect();
  }

  async inspect() {
    this.inspecting?.abort();
    const { signal } = (this.inspecting = new AbortController());
    const request = { operation: "cluster", file: this.file, options: { ...this.options(), ...INSPECTION } };
    byId("file-note").textContent = "Reading…";
    tell(byId("table-error"), null);
    try {
      const result = await (await send(request, { signal })).json();
      byId("file-note").textContent = describe(result);
      this.columns.show(result.columns);
      byId("columns-card").hidden = byId("method-card").hidden = false;
    } catch (error) {
      if (signal.aborted) return;
      byId("file-note").textContent = "Drop another file, or choose one";
      tell(byId("table-error"), error.message);
      byId("reading").open ||= byId("columns-card").hidden;
      byId("table-error").scrollIntoView({ block: "nearest" });
    }
  }

  #showFields() {
    const fields = Object.entries(this.schemas).map(([name, schema]) => field(name, schema, this.reading));
    byId("reading-fields").replaceChildren(...fields);
  }

  #listen() {
    byId("file").onchange = ({ target }) => {
      if (target.files.length) this.choose(target.files[0]);
      // So that the same file can be chosen again once it has been mended.
      target.value = "";
    };
    byId("reading-fields").onchange = ({ target }) => {
      if (RENAMING.includes(target.name)) this.columns.reset();
      if (this.file) this.inspect();
    };
    for (const example of byId("examples").querySelectorAll("button")) {
      const { file, target } = example.dataset;
      example.onclick = () =>
        call(`page/examples/${file}`)
          .then(async (response) => this.choose(new File([await response.blob()], file), target))
          .catch((error) => tell(byId("table-error"), error.message));
    }
    // The whole window takes the drop, or a near miss would leave the page to open the file.
    for (const type of ["dragover", "dragleave", "drop"]) {
      addEventListener(type, (event) => {
        if (!event.dataTransfer.types.includes("Files")) return;
        event.preventDefault();
        byId("drop").classList.toggle("over", type === "dragover");
        if (type === "drop") this.choose(event.dataTransfer.files[0]);
      });
    }
  }
}

function describe({ rows, columns, reading }) {
  const marks = ["delimiter", "decimal"].filter((name) => reading[name]);
  return [
    `${counted(rows, "row")}, ${counted(columns.length, "column")}`,
    reading.format,
    reading.sheet && `sheet ${reading.sheet}`,
    ...marks.map((name) => `${name} ${JSON.stringify(reading[name])}`),
    reading.header === false && "no header",
    reading.skip && `${counted(reading.skip, "line")} skipped`,
  ]
    .filter(Boolean)
    .join(" · ");
}
