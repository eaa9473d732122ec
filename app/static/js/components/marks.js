// Small pieces that show one value.

import { h } from "../dom.js";
import { decimalsFor, exact, fixed, literal } from "../format.js";
import { classColour, classTitle } from "../vocabulary.js";

export const badge = (text, tone, title) => h("span.badge", { class: tone, title }, text);

/** A user's id or name: kept apart from the text around it, and cut off when very long. */
export const named = (text) => h("bdi.named", { title: text }, text);

export const chip = (text, background) => h("span.chip", h("i", { style: { background } }), text);

export const classChip = (name, classes) =>
  name == null ? null : chip(named(classTitle(name)), classColour(name, classes));

export const bar = (fraction, colour) =>
  h("span.bar", h("i", { style: { width: `${100 * fraction}%`, background: colour } }));

/** A score from 0 to 1, in red if it calls for attention. */
export function meter(value, alarming, decimals = decimalsFor([value])) {
  if (value == null) return null;
  return h(
    "span.meter",
    { class: alarming && "alarming" },
    h("b", fixed(value, decimals)),
    bar(value),
  );
}

/** Labelled bars. A row is [label, fraction, text, colour]. */
export const barList = (rows) =>
  h(
    "ul.bar-list",
    rows.map(([label, fraction, text, colour]) =>
      h("li", named(label), bar(fraction, colour), h("span.number", text)),
    ),
  );

/** A value of the user's: a number, a text or a list of tags. */
export function ownValue(value, show = exact) {
  if (value == null) return null;
  return typeof value === "number" ? show(value) : named([value].flat().map(literal).join(", "));
}
