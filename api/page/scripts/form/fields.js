// Form fields built from the JSON schemas in the catalogue. A blank field leaves the default.

import { element, prose, select } from "../dom.js";
import { texts } from "../request.js";

/** The forms that a value may take, null aside. */
export const forms = (schema) => (schema.anyOf ? schema.anyOf.flatMap(forms) : schema.type === "null" ? [] : [schema]);

/** The values that a schema allows, or null when they are not a fixed few. */
export function choices(schema) {
  const lists = forms(schema).map((form) => (form.type === "boolean" ? ["true", "false"] : form.enum));
  return lists.every(Boolean) ? lists.flat().map(String) : null;
}

/** A field that writes what is entered to `values[name]`. */
export function field(name, schema, values) {
  const [form] = forms(schema);
  const members = form.items ?? form.additionalProperties;
  const about = element("small", {}, prose(schema.description ?? ""));
  const set = (value) => (value === "" || value.length === 0 ? delete values[name] : (values[name] = value));
  if (form.items && choices(form.items)) {
    if (schema.default) about.append(` With none ticked: ${schema.default.join(", ")}.`);
    const boxes = checkboxes(name, choices(form.items), values[name] ?? [], set);
    return element("fieldset", {}, element("legend", {}, schema.label ?? name), boxes, about);
  }
  const isFlat = members && forms(members).every(({ type }) => type !== "array" && type !== "object");
  let control;
  if (choices(schema)) control = menu(schema, values[name], set);
  else if (isFlat) control = lines(form.type === "object", values[name], set);
  else control = line(members ? "JSON" : (schema.default ?? "auto"), values[name], set);
  control.name = name;
  return element("label", { className: "field" }, element("span", {}, schema.label ?? name), control, about);
}

const shown = (value = "") => (typeof value === "object" ? texts(value).join("\n") : value);

function menu(schema, value, set) {
  const usual = String(schema.default ?? "auto");
  const control = select([...new Set([usual, ...choices(schema)])], String(value ?? usual));
  control.oninput = () => set(control.value === usual ? "" : control.value);
  return control;
}

function line(placeholder, value, set) {
  const control = element("input", { placeholder, value: shown(value), spellcheck: false, autocapitalize: "off" });
  control.oninput = () => set(control.value);
  return control;
}

/** A list, or a map as `name:value` lines, which is how the API takes one outside JSON. */
function lines(isMap, value, set) {
  const placeholder = `One ${isMap ? "column:value " : ""}per line`;
  const control = element("textarea", { placeholder, rows: 2, value: shown(value), spellcheck: false });
  control.oninput = () => set(control.value.split("\n").filter(Boolean));
  return control;
}

function checkboxes(name, all, chosen, set) {
  const boxes = all.map((value) => element("input", { type: "checkbox", name, value, checked: chosen.includes(value) }));
  const oninput = () => set(boxes.filter((box) => box.checked).map((box) => box.value));
  return element("div", { className: "choices", oninput }, boxes.map((box) => element("label", {}, box, box.value)));
}
