// What each score means and is good for.

const MEANINGS = {
  risk: "The chance, from 0 to 1, that the node has the class that is looked for. Review by this.",
  expected_loss: "The risk times the amount. Sort by it to save the most money first.",
  anomaly_score:
    "From 0 to 1: how abnormal the node's values look. Good for finding wrong data; " +
    "it does not say which class a node has.",
  label_suspicion: "From 0 to 1; higher means that the label is more likely wrong.",
  suggested_label: "Where the doubt is strong: the class that the node seems to have.",
  beta:
    "From 0 (its own values can be trusted) to 1 (its neighbours' are a better guide). " +
    "Good for finding nodes that do not fit their surroundings.",
  residual: "How far its own values pull against what its neighbours suggest. A small one gives β = 0.",
  sample_weight:
    "Above 1, a label makes up for kinds of node that are seldom labelled. " +
    "Good for seeing where more labels are needed.",
  confidence: "The probability of the predicted class.",
};

/** Whether the model used the score; null if that is not known, or not a question. */
const wasUsed = (field, { beta_applied: beta, debias }) =>
  ({ beta, sample_weight: debias && (debias.applied || debias.selection) })[field] ?? null;

export function meaningOf(field, result) {
  const use = { true: " The model used it.", false: " The model did not use it." };
  return MEANINGS[field] && MEANINGS[field] + (use[wasUsed(field, result)] ?? "");
}

export const titleOf = (field, title, result) =>
  wasUsed(field, result) === false ? `${title} (diagnostic)` : title;
