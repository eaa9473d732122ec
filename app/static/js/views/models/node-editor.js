// Fields for one node's features and edges, which read as the body of an online prediction.

import { labelled } from "../../components/fields.js";
import { h } from "../../dom.js";
import { count } from "../../format.js";
import { worthShowing } from "../node/features.js";
import { featureField } from "./feature-field.js";

const MOST_BLANK_FIELDS = 100;
const EMPTY = { number: NaN, tags: [] };

/** For a model without its graph: one node, with a field for each of the model's `inputs`. */
export function blankEditor(inputs) {
  const fields = inputs
    .slice(0, MOST_BLANK_FIELDS)
    .map(({ name, kind, values }) => featureField(name, EMPTY[kind], values));
  const read = () => {
    const unset = inputs.map(({ name }) => [name, null]);
    const given = fields.map((field) => [field.name, field.read()]);
    return { nodes: [{ ...Object.fromEntries([...unset, ...given]), id: "new" }], edges: [] };
  };
  const note = inputs.length
    ? ["An empty field counts as missing. ", shownOf(fields.length, inputs.length)]
    : "It learnt from edges alone, so give it nodes and edges in the JSON request.";
  const element = h("div.stack", h("p.muted", note), fieldsOf(fields));
  return { id: "a new node", element, read };
}

const shownOf = (shown, all) =>
  shown < all &&
  `Shown are ${count(shown)} of ${count(all)} features; set others in the JSON request.`;

const fieldsOf = (fields) =>
  fields.length > 0 &&
  h(
    "div.fields.dense",
    fields.map((field) => field.element),
  );

/** `stored` holds the values of a known node. A new one starts from those of `sample`. */
export function nodeEditor(id, stored, sample, payment) {
  const values = stored ?? new Map(Object.entries(sample.attributes));
  const fields = worthShowing(values).map(([name, value]) => featureField(name, value));
  const ids = (label, help) => {
    const input = h("textarea", { rows: 2, spellcheck: "false" });
    return {
      element: labelled(label, input, help),
      read: () => input.value.split("\n").map((line) => line.trim()).filter(Boolean),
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
      ...(payment?.read(id) ?? []),
    ];
    return {
      nodes: [{ ...Object.fromEntries([...(stored ? [] : values), ...changes]), id }],
      edges,
    };
  }
  const notes = [
    !stored && ["This is a new node. Its values start as those of ", h("bdi", sample.id), ". "],
    shownOf(fields.length, values.size),
  ];
  const element = h(
    "div.stack",
    notes.some(Boolean) && h("p.muted", notes),
    fieldsOf(fields),
    h("div.fields.dense", linked.element, unlinked?.element),
    payment?.element,
  );
  return { id, element, read, unchanged: stored && { nodes: [{ id }] } };
}
