// What each score is called, what it means and what it is good for.

import { words } from "../../format.js";

const SCORES = {
  risk: ["Risk", "The chance, from 0 to 1, that it is what you look for. Review by this."],
  expected_loss: ["Expected loss", "The risk times the amount. Sort by it to save the most money."],
  anomaly_score: [
    "Anomaly score",
    "From 0 to 1: how abnormal its values look. Good for finding wrong data, not cases.",
  ],
  label_suspicion: [
    "Label suspicion",
    "From 0 to 1; higher means that the label is more likely wrong.",
  ],
  suggested_label: [
    "Suggested label",
    "Where the doubt is strong: the class that it seems to have.",
  ],
  beta: [
    "β",
    "From 0 (its own values can be trusted) to 1 (its neighbours' are a better guide). " +
      "Good for finding those that do not fit their surroundings.",
  ],
  residual: [
    "Residual",
    "How far its own values pull against what its neighbours suggest. A small one gives β = 0.",
  ],
  sample_weight: [
    "Sample weight",
    "Above 1, a label makes up for others like it, which are seldom labelled. " +
      "Good for seeing where more labels are needed.",
  ],
  confidence: ["Confidence", "The probability of the predicted class."],
  degree: ["Neighbours"],
};

/** Whether the model used the score; null if that is not known, or not a question. */
const wasUsed = (field, { beta_applied: beta, debias }) =>
  ({ beta, sample_weight: debias && (debias.applied || debias.selection) })[field] ?? null;

export function meaningOf(field, result) {
  const use = { true: " The model used it.", false: " The model did not use it." };
  return SCORES[field]?.[1]?.concat(use[wasUsed(field, result)] ?? "");
}

export const titleOf = (field, result) =>
  (SCORES[field]?.[0] ?? words(field)) + (wasUsed(field, result) === false ? " (diagnostic)" : "");
