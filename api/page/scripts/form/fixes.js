// The ways out that a message about an unreadable file names.

/** For a message about one cell, what each option that it names would do. */
const FOR_A_CELL = {
  missing_values: (column, cell) => ({ text: `Read “${cell}” as missing`, value: cell }),
  types: (column) => ({ text: `Read “${column}” as categories`, value: `${column}:nominal` }),
  ignore: (column) => ({ text: `Leave out “${column}”`, value: column }),
};

/**
 * Which of the `options` the message names, as {name}. Where it also says what to set one to,
 * there are the `value` and a `text` for its button.
 */
export function fixesIn(message, options) {
  // Quoted parts may be the user's own text, so no setting is taken from them.
  const settings = [...message.replace(/`[^`]*`/g, "").matchAll(/(\w+)=([\w-]+|[.,])/g)];
  const [, column, cell] = message.match(/column `([^`]+)`: `([^`]+)`/) ?? [];
  // Long text is cut short in a message, and can't be sent back.
  const isWhole = cell && ![column, cell].some((text) => text.endsWith("..."));
  const named = options.filter((name) => message.includes(`\`${name}\``));
  return [
    ...named.map((name) => ({ name, ...(isWhole && FOR_A_CELL[name]?.(column, cell)) })),
    ...settings.map(([text, name, value]) => ({ name, value, text: `Use ${text}` })).filter(({ name }) => options.includes(name)),
  ];
}
