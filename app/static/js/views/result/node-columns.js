// The columns that tables of nodes choose from.

import {
  badge, classChip, meter, named, numeric, rowLink, sentences,
} from "../../components/index.js";
import { h } from "../../dom.js";
import { clock, count, decimalsFor, fixed, inCents, percent, sums, words } from "../../format.js";
import { to } from "../../urls.js";
import { entitiesOf, entityValue, nouns } from "../../vocabulary.js";
import { typesOf } from "./filters.js";
import { isAlert } from "./lists.js";
import { meaningOf, titleOf } from "./meanings.js";

/** The columns for these `nodes`. `linkTo(node, index)` gives the address of a row's node. */
export function nodeColumns(
  { job, result, graph, open = new Map(), hasOldAlerts },
  fields,
  nodes,
  linkTo,
) {
  const figure = (field, show) => ({
    look: "number",
    sort: `-${field}`,
    cell: (node) => (node[field] == null ? null : show(node[field], node)),
  });
  const decimalsOf = (field) => decimalsFor(nodes.map((node) => node[field]));
  const decimal = (field) => figure(field, (value) => fixed(value, decimalsOf(field)));
  const score = (field, isAlarming) => ({
    ...figure(field, (value, node) => meter(value, isAlarming(node), decimalsOf(field))),
    look: null,
  });
  const ofClass = (field) => ({ cell: (node) => classChip(node[field], result.classes) });
  const money = (value, { event }) =>
    value == null ? null : sums([[event?.currency ?? "", value]], inCents);
  const entity = (name) => ({
    title: named(name),
    cell({ event }) {
      const id = event?.entities[name];
      return id && h("a.beside", { href: to.node(job.id, id) }, named(entityValue(id)));
    },
  });
  const columns = {
    id: {
      title: words(nouns.node),
      sort: "id",
      look: "lead",
      cell: (node, index) => [
        rowLink(linkTo(node, index), node.id),
        hasOldAlerts && node.new_alert && badge("New", "warn", "It was no alert in the job before"),
        open.has(node.id) && badge(["Open: ", named(open.get(node.id) ?? "a colleague")], "info"),
      ],
    },
    time: { look: "muted", sort: "-time", cell: ({ event }) => clock(event?.time) },
    amount: {
      ...numeric(named(graph.profile.amount_column ?? ""), (node) =>
        money(node.event?.amount, node),
      ),
      sort: "-amount",
    },
    expected_loss: figure("expected_loss", money),
    type: { look: "muted", cell: ({ type }) => type && named(type) },
    risk: score("risk", (node) => isAlert(job, node)),
    main_reasons: { look: "text reason", cell: () => h("span.faint", "…") },
    anomaly_score: score("anomaly_score", (node) => node.flagged),
    reasons: sentences("Why", reasons),
    label_suspicion: score("label_suspicion", looksMislabelled),
    split: { look: "muted", cell: (node) => node.split },
    degree: figure("degree", (value) => count(value)),
    confidence: figure("confidence", (value) => percent(value)),
    sample_weight: decimal("sample_weight"),
    beta: decimal("beta"),
    residual: decimal("residual"),
  };
  // The fields that are left hold a class.
  const column = (field) => ({
    title: titleOf(field, result),
    hint: meaningOf(field, result),
    ...(columns[field] ?? ofClass(field)),
  });
  const entities = entitiesOf(graph.profile);
  const isShown = (field) => field !== "type" || typesOf(graph).length > 0;
  return fields.filter(isShown)
    .flatMap((field) => (field === "entities" ? entities.map(entity) : column(field)));
}

export const looksMislabelled = (node) => node.suggested_label != null;

function reasons({ reasons: all, flagged }) {
  if (!all?.length) return null;
  return h("span.clamped", { class: !flagged && "muted" }, all[0]);
}
