// Form fields made from the API's JSON schema. Each is {name, element, read()}.

import { choicesOf } from "../api/schema.js";
import { h } from "../dom.js";
import { literal, words } from "../format.js";
import { optionTitle } from "../wording.js";
import { prose } from "./states.js";

let made = 0;

/** `options` are [value, text] pairs. */
export const select = (attributes, options, value) =>
  h(
    "select",
    attributes,
    options.map(([own, text]) => h("option", { value: own, selected: own === value }, text)),
  );

export function labelled(label, control, help) {
  control.id ||= `field-${++made}`;
  if (help) control.setAttribute("aria-describedby", `${control.id}-help`);
  return h(
    "div.field",
    h("label", { for: control.id }, label),
    control,
    help && h("small", { id: `${control.id}-help` }, prose(help)),
  );
}

/** A field left empty reads as undefined, so that the service applies `fallback`, its default. */
export function schemaField(name, property, settings = {}) {
  const { value, fallback = property.default, choices, textOf = plainly } = settings;
  const { title = optionTitle(name), help = property.description } = settings;
  const shape = choicesOf(property).find((choice) => choice.type !== "null");
  const options = choices ?? shape.enum ?? (shape.type === "boolean" ? [true, false] : null);
  const [control, parse] = options
    ? choiceControl(options, value, fallback, textOf)
    : textControl(shape, value, fallback);
  control.name = name;
  const read = () => (control.value === "" ? undefined : parse(control.value));
  return { name, control, read, element: labelled(title, control, help) };
}

const plainly = (option) => (typeof option === "boolean" ? (option ? "yes" : "no") : option);

function choiceControl(options, value, fallback, text) {
  const unset = ["", fallback == null ? "Default" : `${text(fallback)} (default)`];
  const others = options.filter((option) => option !== fallback);
  const pairs = others.map((option) => [String(option), text(option)]);
  const parse = (picked) => others.find((option) => String(option) === picked);
  return [select({}, [unset, ...pairs], String(value)), parse];
}

function textControl(shape, value, fallback) {
  const shown = (given) => (given == null ? null : [given].flat().map(literal).join(", "));
  const common = {
    value: value === fallback ? null : shown(value),
    placeholder: shown(fallback),
    autocomplete: "off",
  };
  if (shape.type !== "integer" && shape.type !== "number") {
    return [h("input", { ...common, maxlength: shape.maxLength }), String];
  }
  const range = {
    min: shape.minimum ?? shape.exclusiveMinimum,
    max: shape.maximum ?? shape.exclusiveMaximum,
    step: shape.type === "integer" ? 1 : "any",
  };
  return [h("input", { type: "number", ...common, ...range }), Number];
}

/** `options` are [value, text, isTicked]. Reads as the ticked values. */
export function checkList(name, options, help) {
  const boxes = options.map(([, , checked]) => h("input", { type: "checkbox", checked }));
  const element = h(
    "fieldset.field.whole",
    h("legend", words(name)),
    h("div.row", options.map(([, text], index) => h("label.check.boxed", boxes[index], text))),
    h("small", prose(help)),
  );
  const those = (ticked) => () =>
    options.filter((_, index) => boxes[index].checked === ticked).map(([value]) => value);
  return { name, element, read: those(true), unticked: those(false) };
}

/** `options` are [value, title, explanation, isDisabled]. */
export function radioCards(name, legend, options, chosen) {
  const cards = options.map(([value, title, text, disabled]) =>
    h(
      "label.choice",
      h("input", { type: "radio", name, value, checked: value === chosen, disabled }),
      h("span", h("strong", title), h("small", text)),
    ),
  );
  const element = h("fieldset.field", h("legend", legend), h("div.choices", cards));
  return { element, read: () => element.querySelector(":checked").value };
}

export const fieldGrid = (fields) =>
  h("div.fields", fields.map((field) => field.element));

export const readFields = (fields) =>
  Object.fromEntries(
    fields.map((field) => [field.name, field.read()]).filter(([, value]) => value !== undefined),
  );

export function parseJson(text) {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Error(`This is not valid JSON: ${error.message}`);
  }
}
