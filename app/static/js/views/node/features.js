// A node's uploaded values beside what is usual among its neighbours.

import { get } from "../../api/index.js";
import { card, named, numeric, ownValue, table } from "../../components/index.js";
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

/** An event's neighbours are its entities, whose columns are not its own. */
export async function featuresCard({ page, job, graph }, node, { nodes }) {
  let length = 0;
  const fitting = (node.event === undefined ? nodes : []).map(({ id }) => id)
    .filter((id) => id !== node.id)
    .filter((id) => (length += encodeURIComponent(id).length) < MOST_ADDRESS_CHARACTERS);
  const load = async (ids) =>
    ids.length ? [...(await loadAttributes(job.graph_id, ids, page.signal)).values()] : [];
  const [[own], others] = await Promise.all([load([node.id]), load(fitting)]);
  // An event's amount stands in its row.
  if (node.event) own?.delete(graph.profile.amount_column);
  if (!own || [...own.values()].every((value) => value == null)) return null;
  const rows = worthShowing(own);
  const around = (name) => others.map((other) => other.get(name)).filter((value) => value != null);
  const cited = (name) => (node.reasons ?? []).some((text) => ` ${text}`.includes(` ${name} is `));
  const hint = [
    "As uploaded, before scaling.",
    rows.length < own.size &&
      ` Shown are ${count(rows.length)} of ${count(own.size)}; zeros are left out.`,
    others.length > 0 &&
      others.length < node.degree &&
      ` Compared with ${others.length} of its neighbours.`,
  ];
  const columns = [
    { title: "Feature", cell: ([name]) => named(name) },
    numeric(`This ${nouns.node}`, ([name, own]) =>
      h("strong", { class: cited(name) && "worse" }, show(own)),
    ),
    numeric("Typical neighbour", ([name]) => typical(around(name)), TYPICAL),
    { ...numeric("Neighbours' range", ([name]) => range(around(name))), look: "number muted" },
  ];
  const ordered = rows.toSorted(([one], [other]) => Number(cited(other)) - Number(cited(one)));
  return card(
    { title: "Features", hint },
    rows.length > 0 && table("Features", columns, ordered, { look: "capped" }),
  );
}

const show = (value) => ownValue(value) ?? h("span.muted", "missing");

function typical(values) {
  if (!values.length) return null;
  if (typeof values[0] === "number") {
    const sorted = values.toSorted((one, other) => one - other);
    const middle = (values.length - 1) / 2;
    return exact((sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2);
  }
  const groups = [...Map.groupBy(values.flat(), String).values()];
  return groups.length ? show(groups.sort((one, other) => other.length - one.length)[0][0]) : null;
}

const range = (values) =>
  typeof values[0] === "number"
    ? [...new Set([Math.min(...values), Math.max(...values)])].map((end) => exact(end)).join(" to ")
    : null;
