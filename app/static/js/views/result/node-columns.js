// The columns that tables of nodes choose from.

import { classChip, meter, named } from "../../components/marks.js";
import { h } from "../../dom.js";
import { count, decimalsFor, fixed, percent } from "../../format.js";
import { typesOf } from "./filters.js";
import { meaningOf, titleOf } from "./meanings.js";

/** The columns for these `nodes`. `linkTo(node, index)` gives the address of a row's node. */
export function nodeColumns({ result, graph }, fields, nodes, linkTo) {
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
  const columns = {
    id: {
      title: "Node",
      sort: "id",
      look: "lead",
      cell: (node, index) => h("a.strong", { href: linkTo(node, index) }, named(node.id)),
    },
    type: { title: "Type", look: "muted", cell: ({ type }) => type && named(type) },
    risk: score("risk", "Risk", (node) => node.alert),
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
  const absent = absentFields(result, graph);
  return fields
    .filter((field) => !absent.includes(field))
    .map((field) => ({
      ...columns[field],
      title: titleOf(field, columns[field].title, result),
      hint: meaningOf(field, result),
    }));
}

export const looksMislabelled = (node) => node.suggested_label != null;

function reasons({ reasons: all, flagged }) {
  if (!all?.length) return null;
  return h("span.clamped", { class: !flagged && "muted" }, all[0]);
}

/** The columns that this job leaves empty. */
const absentFields = ({ kind, positive_class: positive }, graph) => [
  ...(kind === "train" ? [] : ["sample_weight", "label_suspicion", "suggested_label"]),
  ...(kind === "detect" ? ["prediction", "confidence"] : []),
  ...(positive == null ? ["risk", "verdict"] : []),
  ...(typesOf(graph).length ? [] : ["type"]),
];
