// The columns that tables of nodes choose from.

import { badge, classChip, meter, named } from "../../components/marks.js";
import { h } from "../../dom.js";
import { count, fixed, percent } from "../../format.js";

export const EXPLANATIONS = {
  anomaly_score: "From 0 to 1; higher is more suspect.",
  label_suspicion: "From 0 to 1; higher means that the label is more likely wrong.",
  suggested_label: "Where the doubt is strong: the class that the node seems to have.",
  beta: "From 0 (the model keeps the node's own features) to 1 (it takes its neighbours').",
  residual: "The unclipped norm behind β.",
  sample_weight: "The node's debiasing weight; the mean is 1.",
  confidence: "The probability of the predicted class.",
};

/** `linkTo(node, index)` gives the address of a row's node. */
export function nodeColumns(classes, linkTo) {
  const numeric = (field, title, show) => ({
    title,
    look: "number",
    sort: `-${field}`,
    cell: (node) => (node[field] == null ? null : show(node[field])),
  });
  const ofClass = (field, title) => ({ title, cell: (node) => classChip(node[field], classes) });
  const columns = {
    id: {
      title: "Node",
      sort: "id",
      look: "lead",
      cell: (node, index) => h("a.strong", { href: linkTo(node, index) }, named(node.id)),
    },
    anomaly_score: {
      title: "Anomaly score",
      sort: "-anomaly_score",
      cell: (node) => meter(node.anomaly_score, node.flagged),
    },
    flagged: { title: "Flagged", cell: (node) => (node.flagged ? badge("Flagged", "bad") : null) },
    reasons: { title: "Why", look: "text", cell: reasons },
    label: ofClass("label", "Label"),
    prediction: ofClass("prediction", "Prediction"),
    suggested_label: ofClass("suggested_label", "Suggested label"),
    label_suspicion: {
      title: "Label suspicion",
      sort: "-label_suspicion",
      cell: (node) => meter(node.label_suspicion, looksMislabelled(node)),
    },
    split: { title: "Split", look: "muted", cell: (node) => node.split },
    degree: numeric("degree", "Neighbours", count),
    confidence: numeric("confidence", "Confidence", percent),
    sample_weight: numeric("sample_weight", "Weight", fixed),
    beta: numeric("beta", "β", fixed),
    residual: numeric("residual", "Residual", fixed),
  };
  return (fields) => fields.map((field) => ({ ...columns[field], hint: EXPLANATIONS[field] }));
}

export const looksMislabelled = (node) => node.suggested_label != null;

function reasons({ reasons: all, flagged }) {
  if (!all?.length) return null;
  return h("span.clamped", { class: !flagged && "muted" }, all[0]);
}

/** Without the columns that this kind of job leaves empty. */
export function fieldsFor(result, fields) {
  const trainingOnly = ["sample_weight", "label_suspicion", "suggested_label"];
  const absent = { detect: [...trainingOnly, "prediction", "confidence"], predict: trainingOnly };
  return fields.filter((field) => !absent[result.kind]?.includes(field));
}
