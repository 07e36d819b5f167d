// The saved clusterings: choosing one, and importing, exporting and deleting them.

import { call, json } from "../api.js";
import { byId, save } from "../dom.js";
import { count, counted } from "../numbers.js";
import { complain } from "../work.js";

const MOST_NAMED = 6;

export class Models {
  all = [];

  constructor(onChange) {
    this.onChange = onChange;
    const on = (id, type, action) => byId(id).addEventListener(type, (event) => action(event).catch(complain));
    on("model", "change", async ({ target }) => this.#show(target.value));
    on("model-export", "click", () => exportModel(this.chosen));
    on("model-file", "change", async ({ target }) => {
      const [body] = target.files;
      target.value = "";
      const { id, kind } = await json(call("v1/models", { method: "POST", body }));
      if (kind !== "clustering") throw new Error(`The ${kind} was imported as \`${id}\`, but this page uses only clusterings.`);
      this.prefer(id);
      await this.load();
    });
    on("model-delete", "click", async () => {
      if (!confirm(`Delete this model for good?\n${describeModel(this.chosen)}`)) return;
      await call(`v1/models/${this.chosen.id}`, { method: "DELETE" });
      await this.load();
    });
    byId("model-import").onclick = () => byId("model-file").click();
  }

  get chosen() {
    return this.all.find(({ id }) => id === this.id);
  }

  /** Choose this model once the list is loaded. */
  prefer(id) {
    this.id = id;
  }

  async load() {
    try {
      const all = [];
      for (let offset = 0; offset !== null; ) {
        const { items, next_offset: next } = await json(call(`v1/models?limit=500&offset=${offset}`));
        all.push(...items.filter(({ kind }) => kind === "clustering"));
        offset = next;
      }
      this.all = all;
      byId("model").replaceChildren(...all.map((model) => new Option(describeModel(model), model.id)));
      this.#show((this.chosen ?? all[0])?.id);
    } catch (error) {
      complain(error);
    }
  }

  #show(id) {
    byId("model").value = this.id = id;
    for (const control of ["model", "model-export", "model-delete"]) byId(control).disabled = !id;
    const columns = this.chosen?.columns ?? [];
    const more = columns.length > MOST_NAMED ? ` and ${count(columns.length - MOST_NAMED)} more` : "";
    byId("model-note").textContent = id
      ? `The table needs the columns ${columns.slice(0, MOST_NAMED).join(", ")}${more}.`
      : "There is none yet. Find clusters and save them, or import a model file.";
    this.onChange();
  }
}

export function describeModel({ created, rows, used }) {
  const when = new Date(created).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
  return [when, used.k ? counted(used.k, "cluster") : used.algorithm, counted(rows, "row")].join(" · ");
}

const exportModel = async ({ id }) => save(await call(`v1/models/${id}/file`), `${id}.nearkin`);
