// Fields for one node's features and edges, which read as the body of an online prediction.

import { labelled, select } from "../../components/index.js";
import { h } from "../../dom.js";
import { count, largestFirst } from "../../format.js";
import { nouns } from "../../vocabulary.js";
import { worthShowing } from "../node/features.js";
import { featureField } from "./feature-field.js";

const MOST_BLANK_FIELDS = 100;
const EMPTY = { number: NaN, tags: [] };

/**
 * `stored` holds the values of a known node; a new one gets an empty field for each of the model's
 * `inputs`. Without the graph's `profile` it has no edges. `blank()` is an unknown node.
 */
export function nodeEditor(id, { stored, inputs, profile, payment }) {
  const type = typeChoice(profile);
  const own = inputs.filter(({ name }) => name !== type?.name);
  const fields = stored
    ? worthShowing(stored).map(([name, value]) => featureField(name, value))
    : own.slice(0, MOST_BLANK_FIELDS)
        .map((one) => featureField(one.name, EMPTY[one.kind], one.values));
  const linked = profile && !profile.events ? idsField("Link it to") : null;
  const unlinked = stored && linked && idsField("Unlink it from");
  const blank = () => ({
    ...Object.fromEntries(own.map(({ name }) => [name, null])),
    ...type?.read(),
  });

  function read() {
    const changes = fields.filter((one) => one.changed()).map((one) => [one.name, one.read()]);
    const edges = [
      ...(linked?.read() ?? []).map((target) => ({ source: id, target })),
      ...(unlinked?.read() ?? []).map((target) => ({ source: id, target, weight: 0 })),
      ...(payment?.read(id) ?? []),
    ];
    return { nodes: [{ ...(!stored && blank()), ...Object.fromEntries(changes), id }], edges };
  }
  const all = stored?.size ?? own.length;
  const notes = [
    !stored && `This is a new ${nouns.node}. An empty field counts as missing. `,
    !profile && !all && "The model learnt from edges alone, so give it some in the JSON request.",
    fields.length < all &&
      `Shown are ${count(fields.length)} of ${count(all)} features; set others in the JSON.`,
  ];
  const grid = (parts) =>
    parts.some(Boolean) &&
    h("div.fields.dense", parts.map((one) => one?.element));
  const element = h(
    "div.stack",
    notes.some(Boolean) && h("p.muted", notes),
    grid(fields),
    grid([linked, unlinked, type]),
    payment?.element,
  );
  return { id, element, read, blank, unchanged: stored && { nodes: [{ id }] } };
}

function idsField(label) {
  const input = h("textarea", { rows: 2, spellcheck: "false" });
  return {
    element: labelled(label, input, "One id a line."),
    read: () =>
      input.value.split("\n").map((line) => line.trim()).filter(Boolean),
  };
}

/** The commonest type comes first. */
function typeChoice(profile) {
  const types = largestFirst(profile?.node_types ?? {});
  if (!types.length || profile.events) return null;
  const choice = select({}, types.map(([name]) => [name, name]));
  const name = profile.type_column ?? "type";
  const element = types.length > 1 && labelled("Type of new nodes", choice);
  return { name, element, read: () => ({ [name]: choice.value }) };
}
