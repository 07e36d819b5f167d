// A request is {operation, file, options}. Here it becomes an address, a form and a curl line.

const isContainer = (value) => typeof value === "object";

/** Single values go in the query. Lists and maps go in the form, as they may be long. */
function spell({ operation, options }) {
  const url = new URL(`v1/${operation}`, document.baseURI);
  const fields = [];
  for (const [name, value] of Object.entries(options)) {
    if (value == null) continue;
    if (isContainer(value)) fields.push(...texts(value).map((text) => [name, text]));
    else url.searchParams.set(name, value);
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

export function curlLine(request, needsKey) {
  const { url, fields } = spell(request);
  return [
    `curl ${shellWord(url.href)}`,
    ...(needsKey ? ['-H "Authorization: Bearer $NEARKIN_KEY"'] : []),
    `-F ${shellWord(`data=@${curlName(request.file.name)}`)}`,
    ...fields.map(([name, text]) => `--form-string ${shellWord(`${name}=${text}`)}`),
  ].join(" \\\n  ");
}
