// The lists of a job's nodes: what each asks of the API, and what it shows.

import { fixed } from "../../format.js";
import { recall, remember } from "../../storage.js";
import { to } from "../../urls.js";
import { nouns } from "../../vocabulary.js";

export const PAGE = 25;
// Leaves out the types without labels, whose risk is null, or 0 in a result of an earlier release.
const BY_RISK = { sort: "-risk", min_risk: Number.MIN_VALUE };
const OF_EVENTS = ["time", "entities", "amount"];
const RISKS = ["risk", "expected_loss"];
const FILTERS = ["type", "alert", "flagged", "split", "label", "verdict", "prediction"];
const OPTIONS = [...FILTERS, "entity", "search", "min_risk", "neighbours_of", "sort", "cursor"];
const CLASSES = ["label", "verdict", "prediction", "confidence", "split"];
const DIAGNOSTICS = ["degree", "beta", "residual", "sample_weight"];

export const LISTS = {
  queue: {
    title: "Queue",
    base: { ...BY_RISK, labelled: false },
    fields: ["id", "type", ...OF_EVENTS, ...RISKS, "main_reasons"],
    filters: ["type", "alert"],
    look: "linked stacking",
    hint: () =>
      `Each ${nouns.node} without a label or verdict, the riskiest first. Alerts are red.`,
  },
  ranking: {
    get title() {
      return `Test ${nouns.nodes}`;
    },
    tab: "queue",
    base: { ...BY_RISK, split: "test" },
    fields: ["id", "type", ...OF_EVENTS, ...RISKS, "label", "main_reasons"],
    filters: ["type", "alert", "label"],
    look: "linked stacking",
    hint: () => `Every ${nouns.node} has a label, so these are the tested ones, by risk.`,
  },
  suspects: {
    get title() {
      return `Abnormal ${nouns.nodes}`;
    },
    base: { sort: "-anomaly_score" },
    fields: ["id", ...OF_EVENTS, "anomaly_score", "reasons", "label", "prediction"],
    filters: ["type", "flagged", "label", "prediction"],
    look: "linked stacking",
    hint: ({ anomalies }) => [
      "Good for finding wrong data: the values of these look most abnormal. ",
      anomalies?.flagged
        ? `Scores from ${fixed(anomalies.threshold, 2)} up are flagged, in red.`
        : "None is abnormal enough to be flagged.",
    ],
  },
  labels: {
    title: "Doubtful labels",
    base: { sort: "-label_suspicion", split: "train" },
    fields: [
      "id",
      ...OF_EVENTS,
      "label_suspicion",
      "label",
      "suggested_label",
      "degree",
      "sample_weight",
    ],
    filters: ["type", "flagged", "label", "prediction"],
    look: "linked",
    hint: () => "The training labels that least fit their values and neighbours come first.",
  },
  nodes: {
    get title() {
      return `All ${nouns.nodes}`;
    },
    base: {},
    fields: ["id", "type", "risk", "anomaly_score", ...CLASSES, ...DIAGNOSTICS],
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

/** A threshold that the user chose replaces the job's own in saying what an alert is. */
export function listQuery(name, { alert, ...options }) {
  const own =
    alert === "new" ? { new_alert: true } : { alert: options.min_risk == null ? alert : null };
  const given = Object.entries({ ...options, ...own }).filter(([, value]) => value != null);
  return { ...LISTS[name].base, ...Object.fromEntries(given) };
}

/** This browser's threshold for a job; null while it is the job's own. */
export function chosenThreshold({ id }) {
  const risk = Number(recall("localStorage", `threshold.${id}`) ?? NaN);
  return risk >= 0 && risk <= 1 ? risk : null;
}

export const chooseThreshold = ({ id }, risk) =>
  remember("localStorage", `threshold.${id}`, risk?.toString());

export const isAlert = (job, { risk, alert }) =>
  chosenThreshold(job) == null ? alert : risk >= chosenThreshold(job);

export const listAddress = (job, name, options) => to.job(job.id, LISTS[name].tab ?? name, options);
