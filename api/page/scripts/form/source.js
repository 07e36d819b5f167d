// Step 1: the file, how it is read, and the look at it that fills step 2.

import { call, json, send } from "../api.js";
import { button, byId, row, tell } from "../dom.js";
import { counted } from "../numbers.js";
import { withOptions } from "../request.js";
import { Columns } from "./columns.js";
import { choices, field, forms } from "./fields.js";
import { fixesIn } from "./fixes.js";

// The cheapest request that reports a table's columns. Gower takes columns of any type as they
// are, but a sparse matrix has to be reduced, which Gower refuses.
const INSPECTION = { algorithm: "kmeans", k: 1, restarts: 1, metric: "gower", explain: false };
const OF_SPARSE = { metric: "auto", reduce: 1 };
// Some files can't be read until a column is settled, so these must not wait for step 2.
const COLUMN_FIXES = ["ignore", "types", "levels"];
// With one of these changed, the columns may have other names.
const RENAMING = ["delimiter", "header", "header_rows", "skip", "encoding", "sheet", "as_vector"];
const NOT_READING = ["seed", "format"];
// A bare array with this many columns may well hold embeddings.
const LONG_VECTOR = 32;

export class Source {
  file = null;
  /** The values of the fields. `ignore` and `types` are a second view of the choices in step 2. */
  entered = {};
  /** The option that has changed, until the choices have followed the columns to their new names. */
  renamedBy = null;

  constructor(catalog, onChange, onNewFile) {
    const schemas = catalog.operations.find(({ name }) => name === "cluster").options;
    // Every operation reads a file, so the options for reading are among those that all share.
    const isShared = (name) => catalog.operations.every(({ options }) => name in options);
    const names = Object.keys(schemas).filter((name) => isShared(name) && !NOT_READING.includes(name));
    this.schemas = Object.fromEntries([...names, ...COLUMN_FIXES].map((name) => [name, schemas[name]]));
    this.columns = new Columns(choices(forms(schemas.types)[0].additionalProperties), (mustInspect) => {
      this.#showChoices();
      if (mustInspect || !byId("table-error").hidden) this.#inspect();
      onChange();
    });
    Object.assign(this, { onChange, onNewFile });
    byId("file-note").textContent = Object.keys(catalog.files).join(", ");
    this.#showFields();
    this.#listen();
  }

  /** Whether steps 1 and 2 set this option. */
  owns = (name) => name in this.schemas || name in this.columns.options();

  /** The file, with the options for reading it and those for its columns. */
  table() {
    const { ignore, types, levels, ...reading } = this.entered;
    return { file: this.file, reading, columns: { ...this.columns.options(), levels } };
  }

  #choose(file, target) {
    this.file = file;
    this.entered = {};
    this.columns.reset(target);
    this.#showFields();
    byId("file-name").textContent = file.name;
    byId("columns-card").hidden = byId("method-card").hidden = true;
    this.onNewFile();
    this.onChange();
    this.#inspect();
  }

  async #inspect() {
    this.inspecting?.abort();
    const { signal } = (this.inspecting = new AbortController());
    const look = (options) => {
      const request = { operation: "cluster", file: this.file, options: { ...this.table().reading, ...options, ...INSPECTION } };
      return json(send(request, { signal }).catch(() => send(withOptions(request, OF_SPARSE), { signal })));
    };
    byId("file-note").textContent = "Reading…";
    try {
      if (this.renamedBy && this.columns.roles.size + this.columns.types.size > 0) {
        // The choices may name columns that are now called otherwise, so look without them first.
        await look({}).then(({ columns }) => this.columns.follow(columns, this.renamedBy !== "sheet"), () => {});
        signal.throwIfAborted();
      }
      this.renamedBy = null;
      // Columns that aren't measured can't stop the reading. Other roles are settled in step 2.
      const { types, levels } = this.table().columns;
      this.#show(await look({ ignore: this.columns.given("ignored", "target", "id"), types, levels }));
    } catch (error) {
      if (signal.aborted) return;
      byId("file-note").textContent = "Drop another file, or choose one";
      this.#offer(error.message, fixesIn(error.message, Object.keys(this.schemas)));
      byId("table-error").scrollIntoView({ block: "nearest" });
    }
    this.onChange();
  }

  #show(result) {
    byId("file-note").textContent = describe(result);
    this.columns.show(result.columns);
    this.#showChoices();
    byId("columns-card").hidden = byId("method-card").hidden = false;
    const mayBeVectors = result.reading.format === "npy" && result.columns.length >= LONG_VECTOR;
    this.#offer(null, mayBeVectors ? [{ name: "as_vector", value: "true", text: "Read each row as an embedding" }] : []);
  }

  /** Show a message, and below it a button for each ready-made fix and the field of each other. */
  #offer(message, fixes) {
    const apply = ({ name, value }) => {
      const control = byId("table-card").elements[name];
      control.value = control.type === "textarea" ? `${control.value}\n${value}`.trim() : value;
      for (const type of ["input", "change"]) control.dispatchEvent(new Event(type, { bubbles: true }));
    };
    const ready = fixes.filter(({ text }) => text).map((fix) => button(fix.text, () => apply(fix)));
    const open = fixes.filter(({ text }) => !text).map(({ name }) => this.fields.get(name));
    const focused = document.activeElement;
    tell(byId("table-error"), message);
    byId("fixes").replaceChildren(...(ready.length > 0 ? [row(ready)] : []), ...open);
    const rest = [...this.fields.values()].filter((node) => !open.includes(node));
    // Moving a field takes the focus from it, and closes its menu.
    if (rest.length !== byId("reading-fields").children.length) {
      byId("reading-fields").replaceChildren(...rest);
      focused.focus();
    }
  }

  #showFields() {
    this.fields = new Map(Object.entries(this.schemas).map(([name, schema]) => [name, field(name, schema, this.entered)]));
    byId("reading-fields").replaceChildren();
    this.#offer(null, []);
  }

  #showChoices() {
    const types = [...this.columns.types].map((pair) => pair.join(":"));
    for (const [name, lines] of Object.entries({ ignore: this.columns.given("ignored"), types })) {
      const box = byId("table-card").elements[name];
      if (box !== document.activeElement) box.value = lines.join("\n");
    }
  }

  #listen() {
    const form = byId("table-card");
    form.oninput = this.onChange;
    form.onchange = ({ target: { name } }) => {
      const lines = this.entered[name] ?? [];
      if (name === "ignore") this.columns.ignoreOnly(lines);
      if (name === "types") this.columns.types = new Map(lines.map((line) => line.match(/^(.*?):?([^:]*)$/s).slice(1)));
      if (RENAMING.includes(name)) this.renamedBy = name;
      if (name && this.file) this.#inspect();
    };
    byId("file").onchange = ({ target }) => {
      if (target.files.length) this.#choose(target.files[0]);
      // So that the same file can be chosen again once it has been mended.
      target.value = "";
    };
    for (const example of byId("examples").querySelectorAll("button")) {
      const { file, target } = example.dataset;
      const url = new URL(`page/examples/${file}`, document.baseURI).href;
      example.onclick = () =>
        call(url)
          .then((blob) => this.#choose(Object.assign(new File([blob], file), { url }), target))
          .catch((error) => this.#offer(error.message, []));
    }
    // The whole window takes the drop, or a near miss would leave the page to open the file.
    for (const type of ["dragover", "dragleave", "drop"]) {
      addEventListener(type, (event) => {
        if (!event.dataTransfer.types.includes("Files")) return;
        event.preventDefault();
        byId("drop").classList.toggle("over", type === "dragover");
        if (type === "drop") this.#choose(event.dataTransfer.files[0]);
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
