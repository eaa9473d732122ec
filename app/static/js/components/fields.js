// Form fields made from the API's JSON schema. Each is {name, element, read()}.

import { choicesOf } from "../api/schema.js";
import { h } from "../dom.js";
import { literal, words } from "../format.js";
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
  const { title = words(name), help = property.description } = settings;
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

/** Reads as the ticked options, or as undefined if there are none. */
export function checkList(name, options, help) {
  const boxes = options.map(() => h("input", { type: "checkbox" }));
  const element = h(
    "fieldset.field.whole",
    h("legend", words(name)),
    h(
      "div.row",
      options.map((option, index) => h("label.check.boxed", boxes[index], option)),
    ),
    h("small", prose(help)),
  );
  const read = () => {
    const chosen = options.filter((_, index) => boxes[index].checked);
    return chosen.length ? chosen : undefined;
  };
  return { name, element, read };
}

export const fieldGrid = (fields) =>
  h(
    "div.fields",
    fields.map((field) => field.element),
  );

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
