// Step 2: how each column was read, with a type and a role to change.

import { byId, element, select } from "./dom.js";

const ROLES = ["feature", "target", "id", "ignored"];
const MOST_SHOWN = 500;

export class Columns {
  roles = new Map();
  types = new Map();

  constructor(allTypes, onChange) {
    Object.assign(this, { allTypes, onChange });
  }

  reset(target) {
    this.roles = new Map(target ? [[target, "target"]] : []);
    this.types = new Map();
    this.detected = null;
  }

  /** What was changed by hand, as options of a request. */
  options() {
    const named = (role) => [...this.roles].filter(([, own]) => own === role).map(([name]) => name);
    // Only `columns` overrules a column that was detected as an id or as useless.
    const overruled = named("feature").some((name) => this.detected.get(name) !== "feature");
    const features = () => [...this.detected].filter(([name, role]) => (this.roles.get(name) ?? role) === "feature");
    return {
      target: named("target")[0],
      id: named("id")[0],
      ignore: named("ignored"),
      columns: overruled ? features().map(([name]) => name) : undefined,
      types: [...this.types].map((pair) => pair.join(":")),
    };
  }

  show(columns) {
    this.detected ??= new Map(columns.map(({ name, role }) => [name, role]));
    const menus = () => [...byId("columns").querySelectorAll("select")];
    const focused = menus().indexOf(document.activeElement);
    byId("columns").replaceChildren(...columns.slice(0, MOST_SHOWN).map((column) => this.#row(column)));
    menus()[focused]?.focus();
    byId("columns-note").textContent =
      columns.length > MOST_SHOWN
        ? `The first ${MOST_SHOWN} columns are shown. Leave others out under Reading options.`
        : "Features are measured. A target holds known classes, to score the result against.";
  }

  #row({ name, type, role, missing, reason }) {
    const menu = (what, values, value, choose) =>
      select(values, value, {
        ariaLabel: `${what} of ${name}`,
        onchange: ({ target }) => {
          choose(target.value);
          this.onChange();
        },
      });
    const notes = [missing && `${missing.toLocaleString("en")} missing`, !reason?.includes("`") && reason];
    return element(
      "tr",
      { className: role },
      element("th", { scope: "row" }, name, element("small", {}, notes.filter(Boolean).join("; "))),
      element("td", {}, menu("Type", this.allTypes, type, (chosen) => this.types.set(name, chosen))),
      element("td", {}, menu("Role", ROLES, role, (chosen) => this.#assign(name, chosen))),
    );
  }

  #assign(name, role) {
    // There is one target and one id. The last one is set aside, as it would leak in as a feature.
    for (const [other, own] of this.roles) {
      if (own === role && (role === "target" || role === "id")) this.roles.set(other, "ignored");
    }
    this.roles.set(name, role);
  }
}
