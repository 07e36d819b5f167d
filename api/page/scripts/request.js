// A request is {operation, file, options}, and for predict a `model`. Here it becomes an address,
// a form and a curl line.

const MOST_FIELDS = 50;

const isContainer = (value) => typeof value === "object";

export const withOptions = (request, options) => ({ ...request, options: { ...request.options, ...options } });

export function isSame(one, other) {
  const text = (request) => {
    const { url, fields } = spell(request);
    return JSON.stringify([url.pathname, [...url.searchParams].sort(), fields.sort()]);
  };
  return one.file === other.file && text(one) === text(other);
}

/** Single values go in the query. Lists and maps go in the form, as they may be long. */
function spell({ operation, model, options }) {
  const url = new URL(model ? `v1/models/${model.id}/${operation}` : `v1/${operation}`, document.baseURI);
  const fields = [];
  for (const [name, value] of Object.entries(options)) {
    if (value == null) continue;
    if (!isContainer(value)) url.searchParams.set(name, value);
    else if (Object.keys(value).length > MOST_FIELDS) fields.push([name, JSON.stringify(value)]);
    else fields.push(...texts(value).map((text) => [name, text]));
  }
  return { url, fields };
}

/** A field per member where that is unambiguous, otherwise one field of JSON text. */
export function texts(container) {
  const members = Object.values(container);
  const each = Array.isArray(container) ? members : Object.entries(container).map((pair) => pair.join(":"));
  const plain = !members.some(isContainer) && each.every((text) => /^[^\s[{].*$/.test(text));
  return plain ? each : [JSON.stringify(container)];
}

export function encode(request) {
  const { url, fields } = spell(request);
  const body = new FormData();
  for (const [name, text] of fields) body.append(name, text);
  body.append("data", request.file);
  return { url, body };
}

const shellWord = (text) => (/^[\w@=:.,/-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

/** curl has a quoting of its own for file names, inside the shell's. */
const curlName = (name) => (/^\w[\w.-]*$/.test(name) ? name : `"./${name.replace(/["\\]/g, "\\$&")}"`);

/** An example is not on the user's disk, so its line fetches it from `file.url`. */
export function curlLine(request, needsKey) {
  const { url, fields } = spell(request);
  const { file } = request;
  const data = file.url ? `data=@-;filename=${file.name}` : `data=@${curlName(file.name)}`;
  const line = [
    `curl ${shellWord(url.href)}`,
    ...(needsKey ? ['-H "Authorization: Bearer $NEARKIN_KEY"'] : []),
    `-F ${shellWord(data)}`,
    ...fields.map(([name, text]) => `--form-string ${shellWord(`${name}=${text}`)}`),
  ].join(" \\\n  ");
  return file.url ? `curl -s ${shellWord(file.url)} |\n${line}` : line;
}
