// Values as people read them. A null reads as a dash.

export const DASH = "–";

const orDash =
  (format) =>
  (value, ...rest) =>
    value == null ? DASH : format(value, ...rest);

export const count = orDash((value) => Math.round(value).toLocaleString("en"));
export const fixed = orDash((value, digits = 2) => Number(value.toFixed(digits)).toFixed(digits));
export const percent = orDash((value, digits = 1) => `${(100 * value).toFixed(digits)}%`);

/** A percentage that never rounds a small share down to nothing. */
export const share = (value) => (value > 0 && value < 0.0005 ? "under 0.1%" : percent(value));

/** Any size of number, to about four digits. */
export const number = orDash((value) => {
  const size = Math.abs(value);
  if (size >= 1e12 || (size > 0 && size < 1e-4)) return value.toExponential(2);
  return size >= 1000 ? count(value) : String(Number(value.toPrecision(4)));
});

/** A value as it was sent, such as an amount of money: no cent is rounded away. */
export const exact = orDash((value) => (Math.abs(value) < 1 ? number(value) : cents.format(value)));

/** Pairs of a currency, which may be "", and a sum: "120 EUR + 9,000 JPY". */
export const sums = (pairs, format = exact) =>
  pairs.map(([currency, sum]) => `${format(sum)} ${currency}`.trim()).join(" + ");

const TWO_DECIMALS = { minimumFractionDigits: 2, maximumFractionDigits: 2 };
const cents = new Intl.NumberFormat("en", {
  ...TWO_DECIMALS,
  trailingZeroDisplay: "stripIfInteger",
});

/** For a column of money, whose figures line up. A fraction of a cent still shows. */
export const inCents = (value) =>
  value && Math.abs(value) < 0.005 ? number(value) : value.toLocaleString("en", TWO_DECIMALS);

const MOST_DECIMALS = 9;

/** The fewest decimals at which these scores look different from each other, and from 1. */
export function decimalsFor(scores) {
  const distinct = [...new Set([...scores, 1])].filter((score) => score != null);
  const looks = (decimals) => new Set(distinct.map((score) => score.toFixed(decimals))).size;
  let decimals = 3;
  while (looks(decimals) < looks(MOST_DECIMALS) && decimals < MOST_DECIMALS) decimals += 1;
  return decimals;
}

export function signed(value, digits) {
  const size = Math.abs(value).toFixed(digits);
  return Number(size) === 0 ? `±${size}` : `${value < 0 ? "−" : "+"}${size}`;
}

export const several = (noun) =>
  `${noun.replace(/([^aeiou])y$/, "$1ie").replace(/(s|x|ch|sh)$/, "$1e")}s`;

export const plural = (amount, noun) => `${count(amount)} ${amount === 1 ? noun : several(noun)}`;

export const duration = orDash((seconds, digits = 1) => {
  if (seconds < 10) return `${Math.max(seconds, 0).toFixed(digits)} s`;
  const whole = Math.round(seconds);
  if (whole < 60) return `${whole} s`;
  if (whole < 3600) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  return `${Math.floor(whole / 3600)} h ${Math.floor((whole % 3600) / 60)} min`;
});

export function bytes(size) {
  const step = Math.min(Math.floor(Math.log10(Math.max(size, 1)) / 3), 3);
  return `${(size / 1000 ** step).toFixed(step ? 1 : 0)} ${["B", "kB", "MB", "GB"][step]}`;
}

/** A clock time rather than "5 minutes ago", which would go stale between changes. */
export const moment = orDash((time) => {
  const date = new Date(time);
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  const parts = { year, month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" };
  return date.toLocaleString("en-GB", parts);
});

/** An edge's or event's own time: a date in UTC, or a number. */
export const clock = (time) =>
  typeof time === "string" ? time.replace("T", " ").replace(/(\.\d+)?Z$/, "") : time;

/** `learning_rate` as "Learning rate". */
export const words = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");

/** A JSON value as it would be typed. */
export const literal = orDash((value) => typeof value === "string" ? value : JSON.stringify(value));

export function shorten(text, most) {
  const characters = [...text];
  return characters.length > most ? `${characters.slice(0, most - 1).join("")}…` : text;
}

/** The [name, amount] pairs of an object of amounts. */
export const largestFirst = (amounts) =>
  Object.entries(amounts).sort(([, one], [, other]) => other - one);
