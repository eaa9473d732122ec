// Fields for one node's features and edges, which read as the body of an online prediction.

import { labelled } from "../../components/fields.js";
import { h } from "../../dom.js";
import { count } from "../../format.js";
import { worthShowing } from "../node/features.js";

/** `stored` holds the values of a known node. A new one starts from those of `sample`. */
export function nodeEditor(id, stored, sample) {
  const values = stored ?? new Map(Object.entries(sample.attributes));
  const fields = worthShowing(values).map(([name, value]) => featureField(name, value));
  const ids = (label, help) => {
    const input = h("textarea", { rows: 2, spellcheck: "false" });
    return {
      element: labelled(label, input, help),
      read: () => input.value.split("\n").filter(Boolean),
    };
  };
  const linked = ids("Add edges to", "One id a line.");
  const unlinked = stored && ids("Remove edges to", "One id a line.");

  function read() {
    const changes = fields
      .filter((field) => field.changed())
      .map((field) => [field.name, field.read()]);
    const edges = [
      ...linked.read().map((target) => ({ source: id, target })),
      ...(unlinked?.read() ?? []).map((target) => ({ source: id, target, weight: 0 })),
    ];
    return {
      nodes: [{ ...Object.fromEntries([...(stored ? [] : values), ...changes]), id }],
      edges,
    };
  }
  const notes = [
    !stored && ["This is a new node. Its values start as those of ", h("bdi", sample.id), ". "],
    fields.length < values.size &&
      `Shown are ${count(fields.length)} of ${count(values.size)} features; set others in the JSON request.`,
  ];
  const element = h(
    "div.stack",
    notes.some(Boolean) && h("p.muted", notes),
    fields.length > 0 &&
      h(
        "div.fields.dense",
        fields.map((field) => field.element),
      ),
    h("div.fields.dense", linked.element, unlinked?.element),
  );
  return { id, element, read, unchanged: stored && { nodes: [{ id }] } };
}

function featureField(name, value) {
  const numeric = typeof value === "number";
  // Values are stored with seven digits; any further ones are noise.
  const text = numeric ? String(Number(value.toPrecision(7))) : [value ?? []].flat().join(", ");
  const changed = () => input.value !== text;
  const oninput = () => input.classList.toggle("changed", changed());
  const input = h("input", {
    value: text,
    placeholder: "missing",
    oninput,
    ...(numeric && { type: "number", step: "any" }),
  });
  function read() {
    if (input.value === "") return null;
    if (Array.isArray(value)) return input.value.split(",").map((tag) => tag.trim());
    return numeric ? Number(input.value) : input.value;
  }
  return { name, read, changed, element: labelled(name, input) };
}
