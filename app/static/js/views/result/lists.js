// The lists of a job's nodes: what each asks of the API, and what it shows.

import { fixed } from "../../format.js";
import { to } from "../../urls.js";

export const PAGE = 25;
// Leaves out the types without labels, whose risk is null, or 0 in a result of an earlier release.
const BY_RISK = { sort: "-risk", min_risk: Number.MIN_VALUE };
const OPTIONS = [
  "search",
  "type",
  "alert",
  "min_risk",
  "flagged",
  "split",
  "label",
  "verdict",
  "prediction",
  "neighbours_of",
  "sort",
  "cursor",
];

export const LISTS = {
  queue: {
    title: "Queue",
    base: { ...BY_RISK, labelled: false },
    fields: ["id", "type", "risk", "main_reason"],
    filters: ["type", "alert"],
    look: "linked stacking",
    hint: () => "Nodes without a label or verdict, the riskiest first. Alerts are red.",
  },
  ranking: {
    title: "Test nodes",
    tab: "queue",
    base: { ...BY_RISK, split: "test" },
    fields: ["id", "type", "risk", "label", "main_reason"],
    filters: ["type", "alert", "label"],
    look: "linked stacking",
    hint: () => "No unlabelled node is left to review, so these are the test nodes, by risk.",
  },
  suspects: {
    title: "Suspect nodes",
    base: { sort: "-anomaly_score" },
    fields: ["id", "anomaly_score", "reasons", "label", "prediction"],
    filters: ["type", "flagged", "label", "prediction"],
    look: "linked stacking",
    hint: ({ anomalies }) => [
      "Good for finding wrong data: these nodes' values look most abnormal. ",
      anomalies?.flagged
        ? `Scores from ${fixed(anomalies.threshold, 2)} up are flagged, in red.`
        : "None is abnormal enough to be flagged.",
    ],
  },
  labels: {
    title: "Doubtful labels",
    base: { sort: "-label_suspicion", split: "train" },
    fields: ["id", "label_suspicion", "label", "suggested_label", "degree", "sample_weight"],
    filters: ["type", "flagged", "label", "prediction"],
    look: "linked",
    hint: () => "Training nodes whose label fits their features and neighbours least come first.",
  },
  nodes: {
    title: "All nodes",
    base: {},
    fields: [
      "id",
      "type",
      "risk",
      "anomaly_score",
      "label",
      "verdict",
      "prediction",
      "confidence",
      "split",
      "degree",
      "beta",
      "residual",
      "sample_weight",
    ],
    filters: ["type", "flagged", "label", "verdict", "prediction", "split"],
    look: "linked",
    hint: () => "Click a heading to sort by it.",
  },
};

/** The options of an address that the API's list of nodes takes. */
export const listOptions = (query) =>
  Object.fromEntries(
    OPTIONS.filter((name) => query.get(name)).map((name) => [name, query.get(name)]),
  );

export const listQuery = (name, options) => ({
  ...LISTS[name].base,
  ...Object.fromEntries(Object.entries(options).filter(([, value]) => value != null)),
});

export const listAddress = (job, name, options) => to.job(job.id, LISTS[name].tab ?? name, options);
