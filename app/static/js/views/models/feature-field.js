import { labelled } from "../../components/index.js";
import { h } from "../../dom.js";

/** A field for a value like this one; NaN stands for a number that is yet to be given. */
export function featureField(name, value, suggestions = []) {
  const numeric = typeof value === "number";
  // Values are stored with seven digits; any further ones are noise.
  const digits = () => (Number.isNaN(value) ? "" : String(Number(value.toPrecision(7))));
  const text = numeric ? digits() : [value ?? []].flat().join(", ");
  const changed = () => input.value !== text;
  const oninput = () => input.classList.toggle("changed", changed());
  const input = h("input", {
    value: text,
    placeholder: "missing",
    autocomplete: "off",
    oninput,
    ...(numeric && { type: "number", step: "any" }),
  });
  function read() {
    const typed = input.value.trim();
    if (typed === "") return null;
    if (Array.isArray(value)) return typed.split(",").map((tag) => tag.trim());
    return numeric ? Number(typed) : typed;
  }
  const element = labelled(name, input);
  if (suggestions.length) {
    const id = `${input.id}-values`;
    const options = suggestions.map((option) => h("option", { value: option }));
    input.setAttribute("list", id);
    element.append(h("datalist", { id }, options));
  }
  return { name, read, changed, element };
}
