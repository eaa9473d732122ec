// The columns that tables of nodes choose from.

import { badge, classChip, meter, named } from "../../components/marks.js";
import { h } from "../../dom.js";
import { clock, count, decimalsFor, fixed, percent, sums, words } from "../../format.js";
import { to } from "../../urls.js";
import { entitiesOf, nouns } from "../../vocabulary.js";
import { typesOf } from "./filters.js";
import { isAlert } from "./lists.js";
import { meaningOf, titleOf } from "./meanings.js";

/** The columns for these `nodes`. `linkTo(node, index)` gives the address of a row's node. */
export function nodeColumns({ job, result, graph, open = new Map(), hasOldAlerts }, fields, nodes, linkTo) {
  const numeric = (field, title, show) => ({
    title,
    look: "number",
    sort: `-${field}`,
    cell: (node) => (node[field] == null ? null : show(node[field])),
  });
  const decimalsOf = (field) => decimalsFor(nodes.map((node) => node[field]));
  const decimal = (field, title) => {
    const decimals = decimalsOf(field);
    return numeric(field, title, (value) => fixed(value, decimals));
  };
  const score = (field, title, isAlarming) => {
    const decimals = decimalsOf(field);
    const cell = (node) => meter(node[field], isAlarming(node), decimals);
    return { title, sort: `-${field}`, cell };
  };
  const ofClass = (field, title) => ({
    title,
    cell: (node) => classChip(node[field], result.classes),
  });
  const money = (field, title, pick) => ({
    ...numeric(field, title),
    cell: (node) => (pick(node) == null ? null : sums([[node.event?.currency ?? "", pick(node)]])),
  });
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
        h("a.strong", { href: linkTo(node, index) }, named(node.id)),
        hasOldAlerts && node.new_alert && badge("New", "warn", "It was no alert in the job before"),
        open.has(node.id) && badge(["Open: ", named(open.get(node.id) ?? "a colleague")], "info"),
      ],
    },
    time: { title: "Time", look: "muted", sort: "-time", cell: ({ event }) => clock(event?.time) },
    amount: money("amount", named(graph.profile.amount_column ?? ""), ({ event }) => event?.amount),
    expected_loss: money("expected_loss", "Expected loss", (node) => node.expected_loss),
    type: { title: "Type", look: "muted", cell: ({ type }) => type && named(type) },
    risk: score("risk", "Risk", (node) => isAlert(job, node)),
    main_reason: { title: "Main reasons", look: "text reason", cell: () => h("span.faint", "…") },
    anomaly_score: score("anomaly_score", "Anomaly score", (node) => node.flagged),
    reasons: { title: "Why", look: "text", cell: reasons },
    label: ofClass("label", "Label"),
    verdict: ofClass("verdict", "Verdict"),
    prediction: ofClass("prediction", "Prediction"),
    suggested_label: ofClass("suggested_label", "Suggested label"),
    label_suspicion: score("label_suspicion", "Label suspicion", looksMislabelled),
    split: { title: "Split", look: "muted", cell: (node) => node.split },
    degree: numeric("degree", "Neighbours", count),
    confidence: numeric("confidence", "Confidence", percent),
    sample_weight: decimal("sample_weight", "Weight"),
    beta: decimal("beta", "β"),
    residual: decimal("residual", "Residual"),
  };
  const column = (field) => ({
    ...columns[field],
    title: titleOf(field, columns[field].title, result),
    hint: meaningOf(field, result),
  });
  const entities = entitiesOf(graph.profile);
  const isShown = (field) => field !== "type" || typesOf(graph).length > 0;
  return fields
    .filter(isShown)
    .flatMap((field) => (field === "entities" ? entities.map(entity) : column(field)));
}

/** An entity's id is its column, a colon, and the cell. */
export const entityValue = (id) => id.slice(id.indexOf(":") + 1);

export const looksMislabelled = (node) => node.suggested_label != null;

function reasons({ reasons: all, flagged }) {
  if (!all?.length) return null;
  return h("span.clamped", { class: !flagged && "muted" }, all[0]);
}
