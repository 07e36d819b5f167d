// Numbers as people read them.

const FEWEST_DIGITS = 3;
const MOST_DIGITS = 6;
const EXACT_DIGITS = 15;

export const count = (number) => number.toLocaleString("en");

export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** Never rounds to none or to all. */
export function percent(share) {
  if (share == null) return "–";
  if (share > 0 && share < 0.005) return "<1%";
  return share >= 0.995 && share < 1 ? ">99%" : `${Math.round(share * 100)}%`;
}

export const score = (value) => (value == null ? "–" : Math.abs(value) < 100 ? value.toFixed(2) : figure(value, FEWEST_DIGITS));

/** A cell of the user's table, by default in full. The whole part of a number is never rounded. */
export function figure(value, digits = EXACT_DIGITS) {
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value !== "number") return value ?? "–";
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 1e-4)) return Number(value.toPrecision(digits)).toExponential();
  const precision = size < 10 ** digits ? { maximumSignificantDigits: digits } : { maximumFractionDigits: 0 };
  // Four digits may be a year, which takes no comma.
  return value.toLocaleString("en", { ...precision, useGrouping: size >= 10_000 });
}

/** Values that are read side by side, with as few digits as tell them apart. */
export function figures(values) {
  const distinct = (digits) => new Set(values.map((value) => figure(value, digits))).size;
  // Past MOST_DIGITS, only the need to show any difference at all earns another digit.
  const wanted = Math.max(distinct(MOST_DIGITS), Math.min(2, distinct(EXACT_DIGITS)));
  let digits = FEWEST_DIGITS;
  while (distinct(digits) < wanted) digits++;
  return values.map((value) => figure(value, digits));
}
