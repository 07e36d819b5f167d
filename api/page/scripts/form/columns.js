// Step 2: how each column was read, with a type and a role to change.

import { breakable, byId, element, select } from "../dom.js";
import { count, counted } from "../numbers.js";

const ROLES = ["feature", "target", "id", "ignored"];
const SINGLE_ROLES = ["target", "id"];
// A wide table lists its first and last columns, and the search finds the others.
const FIRST_SHOWN = 190;
const LAST_SHOWN = 10;
const SEARCH_FROM = 16;

export class Columns {
  /** The columns as the server last reported them. */
  detected = [];
  /** What was chosen by hand, by column name, oldest first. */
  roles = new Map();
  types = new Map();
  /** The type that a column had before one was chosen for it. */
  firstTypes = new Map();

  /** `onChange` is told whether the file must be inspected again. */
  constructor(allTypes, onChange) {
    Object.assign(this, { allTypes, onChange });
    byId("column-search").oninput = () => this.#list();
  }

  reset(target) {
    this.detected = [];
    this.roles = new Map(target ? [[target, "target"]] : []);
    this.types = new Map();
    this.firstTypes = new Map();
    byId("column-search").value = "";
  }

  /** The choices, as options of a request that gives every column the role that it shows. */
  options() {
    const roles = this.#resolved();
    const named = (role) => [...roles.keys()].filter((name) => roles.get(name) === role);
    const detected = new Map(this.detected.map(({ name, role }) => [name, role]));
    const isChanged = (name) => this.roles.has(name) || roles.get(name) !== detected.get(name);
    // Only `columns` overrules a column that was detected as an id or as useless.
    const overruled = named("feature").some((name) => detected.get(name) !== "feature");
    return {
      target: named("target")[0],
      id: named("id").find((name) => overruled || isChanged(name)),
      ignore: named("ignored").filter(isChanged),
      columns: overruled ? named("feature") : undefined,
      types: Object.fromEntries(this.types),
    };
  }

  /** The columns that were given one of these roles by hand. */
  given = (...roles) => [...this.roles.keys()].filter((name) => roles.includes(this.roles.get(name)));

  /** Take a list of the columns to leave out, in place of those left out by hand so far. */
  ignoreOnly(names) {
    const others = [...this.roles].filter(([name, role]) => role !== "ignored" && !names.includes(name));
    this.roles = new Map([...others, ...names.map((name) => [name, "ignored"])]);
    this.#showRoles();
  }

  /** Move the choices to these columns: by name in any case, or else, if allowed, by position. */
  follow(columns, byPosition = false) {
    const names = columns.map(({ name }) => name);
    const pairs = byPosition && names.length === this.detected.length ? this.detected : [];
    const atPosition = new Map(pairs.map(({ name }, at) => [name, names[at]]));
    const known = new Map([...names.map((name) => [name.toLowerCase(), name]), ...names.map((name) => [name, name])]);
    const renamed = (name) => known.get(name) ?? known.get(name.toLowerCase()) ?? atPosition.get(name);
    const moved = (choices) => new Map([...choices].map(([name, own]) => [renamed(name), own]).filter(([name]) => name));
    Object.assign(this, { roles: moved(this.roles), types: moved(this.types), detected: columns });
  }

  show(columns) {
    this.follow(columns);
    byId("column-search").hidden = columns.length < SEARCH_FROM;
    const focused = document.activeElement.ariaLabel;
    this.#list();
    [...byId("columns").querySelectorAll("select")].find((menu) => menu.ariaLabel === focused)?.focus();
  }

  /**
   * Every column's role. The latest claim to be the target or the id wins, and earlier claimants
   * are left out, as they would leak in as features. Their claims stand, so a menu that only
   * passes "target" under the arrow keys changes nothing.
   */
  #resolved() {
    const detected = this.detected.map(({ name, role }) => [name, role]);
    const claims = [...detected.filter(([name]) => !this.roles.has(name)), ...this.roles];
    const winners = new Map(claims.map(([name, role]) => [role, name]));
    const granted = ([name, role]) => [name, SINGLE_ROLES.includes(role) && winners.get(role) !== name ? "ignored" : role];
    return new Map([...detected, ...claims.map(granted)]);
  }

  #list() {
    const wanted = byId("column-search").value.trim().toLowerCase();
    const found = this.detected.filter(({ name }) => name.toLowerCase().includes(wanted));
    const shown = found.filter(({ name }, at) => at < FIRST_SHOWN || at >= found.length - LAST_SHOWN || this.roles.has(name));
    this.rows = shown.map((column) => this.#row(column));
    byId("columns").replaceChildren(...this.rows.map(({ node }) => node));
    const hidden = found.length - shown.length;
    byId("columns-more").textContent = hidden ? `Search to reach the other ${counted(hidden, "column")}.` : "";
    this.#showRoles();
  }

  /** In place, as a menu that is being used must not be replaced. */
  #showRoles() {
    const roles = this.#resolved();
    for (const { column, node, menu, note } of this.rows ?? []) {
      const { name, length, missing, reason } = column;
      const role = roles.get(name);
      const claim = this.roles.get(name) ?? column.role;
      // A reason with an option in it only repeats what was chosen here.
      const why = !this.roles.has(name) && !reason?.includes("`") && reason;
      const notes = [length && `${count(length)} numbers`, missing && `${count(missing)} missing`];
      notes.push(claim === role ? why : `left out while another column is the ${claim}`);
      node.className = menu.value = role;
      note.textContent = notes.filter(Boolean).join("; ");
    }
  }

  #row(column) {
    const { name, type } = column;
    const setType = ({ target }) => {
      // A stated type makes a column a feature, so coming back to the first one must undo that.
      if (!this.firstTypes.has(name)) this.firstTypes.set(name, type);
      if (target.value === this.firstTypes.get(name)) this.types.delete(name);
      else this.types.set(name, target.value);
      this.onChange(true);
    };
    const setRole = ({ target }) => {
      this.roles.delete(name);
      this.roles.set(name, target.value);
      this.#showRoles();
      // A vector's role decides those of the others, and a new feature may prove unreadable.
      this.onChange(type === "vector" || (target.value === "feature" && column.role !== "feature"));
    };
    const menu = select(ROLES, column.role, { ariaLabel: `Role of ${name}`, onchange: setRole });
    const note = element("small");
    const node = element(
      "tr",
      {},
      element("th", { scope: "row" }, breakable(name), note),
      element("td", {}, select(this.allTypes, type, { ariaLabel: `Type of ${name}`, onchange: setType })),
      element("td", {}, menu),
    );
    return { column, node, menu, note };
  }
}
