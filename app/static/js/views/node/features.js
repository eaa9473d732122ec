// A node's uploaded values beside what is usual among its neighbours.

import { get } from "../../api/http.js";
import { card } from "../../components/layout.js";
import { named } from "../../components/marks.js";
import { numeric, table } from "../../components/table.js";
import { h } from "../../dom.js";
import { count, exact } from "../../format.js";
import { path } from "../../urls.js";
import { nouns } from "../../vocabulary.js";

const MOST_FEATURES = 100;
const MOST_ADDRESS_CHARACTERS = 4000;
const TYPICAL = "The median, or the commonest value";

/** The values of these nodes, as a Map of Maps. With many features the service sends fewer. */
export async function loadAttributes(graphId, ids, signal) {
  const { items } = await get(path`graphs/${graphId}/nodes`, signal, { id: ids });
  return new Map(items.map(({ id, attributes }) => [id, new Map(Object.entries(attributes))]));
}

/** Of a long row, such as a bag of words, only the first values that are set. */
export function worthShowing(attributes) {
  const all = [...attributes];
  return all.length <= MOST_FEATURES
    ? all
    : all.filter(([, value]) => value).slice(0, MOST_FEATURES);
}

export async function featuresCard(graphId, node, neighbours, signal) {
  let length = 0;
  const fitting = neighbours
    .map(({ id }) => id)
    .filter((id) => (length += encodeURIComponent(id).length) < MOST_ADDRESS_CHARACTERS);
  const [own, others] = await Promise.all([
    loadAttributes(graphId, [node.id], signal).then((found) => found.get(node.id)),
    fitting.length
      ? loadAttributes(graphId, fitting, signal).then((found) => [...found.values()])
      : [],
  ]);
  if (!own?.size) return null;
  const rows = worthShowing(own);
  const around = (name) => others.map((other) => other.get(name)).filter((value) => value != null);
  const cited = (name) => (node.reasons ?? []).some((text) => ` ${text}`.includes(` ${name} is `));
  const hint = [
    "As uploaded, before scaling.",
    rows.length < own.size &&
      ` Shown are ${count(rows.length)} of ${count(own.size)}; zeros are left out.`,
    others.length > 0 && others.length < node.degree && ` Compared with ${others.length} of its neighbours.`,
  ];
  const columns = [
    { title: "Feature", cell: ([name]) => named(name) },
    numeric(`This ${nouns.node}`, ([name, own]) => h("strong", { class: cited(name) && "worse" }, show(own))),
    others.length > 0 &&
      numeric("Typical neighbour", ([name]) => typical(around(name)), TYPICAL),
    others.length > 0 && {
      title: "Neighbours' range",
      look: "number muted",
      cell: ([name]) => range(around(name)),
    },
  ];
  const ordered = rows.toSorted(([one], [other]) => Number(cited(other)) - Number(cited(one)));
  return card(
    { title: "Features", hint },
    rows.length > 0 && table("Features", columns, ordered, { look: "capped" }),
  );
}

function show(value) {
  if (value == null) return h("span.muted", "missing");
  return typeof value === "number" ? exact(value) : named([value].flat().join(", "));
}

function typical(values) {
  if (!values.length) return null;
  if (typeof values[0] === "number") {
    const [sorted, middle] = [
      values.toSorted((one, other) => one - other),
      (values.length - 1) / 2,
    ];
    return exact((sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2);
  }
  const groups = [...Map.groupBy(values.flat(), String).values()];
  return groups.length ? show(groups.sort((one, other) => other.length - one.length)[0][0]) : null;
}

const range = (values) =>
  typeof values[0] === "number"
    ? [...new Set([Math.min(...values), Math.max(...values)])].map((end) => exact(end)).join(" to ")
    : null;
