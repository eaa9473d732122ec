// A job beside the one before it, on test nodes whose labels neither learned from.

import { find, get } from "../../api/index.js";
import { card, named, notice, numeric, table, twoLines } from "../../components/index.js";
import { h } from "../../dom.js";
import { count, moment, plural } from "../../format.js";
import { METRICS, difference, inPercent } from "../../measures.js";
import { path, to } from "../../urls.js";
import { nouns } from "../../vocabulary.js";
import { jobTitle } from "../jobs/parts.js";
import { onSharedTest } from "./shared-test.js";

const SEARCHED_JOBS = 50;
const FEW_POSITIVES = 100;
const OWN_TESTS = "Each column is from its own test, so a difference need not come from the model.";
const SCORE_FIRST =
  "To compare them on the latest period, score this graph with the earlier model.";

const OF_ALERTS = { hint: "At each job's threshold", sign: 1, ...inPercent(0) };
const FIGURES = [
  { ...METRICS.auprc, key: "auprc", title: "Quality of the ranking", hint: "AUPRC; 1 is perfect" },
  { ...OF_ALERTS, key: "precision", title: "Alerts that are right" },
  { ...OF_ALERTS, key: "recall", title: "Cases that are found" },
];

export async function changeCard(subject) {
  const { page, job, result } = subject;
  const earlier = job.kind === "train" && (await earlierJob(subject));
  if (!earlier) return null;
  const scoring = (result.test_from != null && (await predictJob(subject, earlier))) || earlier;
  const before = await get(path`jobs/${scoring.id}/result`, page.signal);
  if (before.positive_class !== result.positive_class) return null;
  const test = await onSharedTest([scoring, job], [before, result], page.signal);
  if (!test) return null;
  const [old, now] = test.figures;
  const side = (title, figures) => numeric(title, ({ key, show }) => show(figures[key]));
  const change = (figure) => difference(figure, now[figure.key], old[figure.key]);
  const hint = [
    "Before is ",
    h("a", { href: to.job(earlier.id) }, named(jobTitle(earlier))),
    ` of ${moment(earlier.created_at)}. `,
    test.isFair && basis(test),
  ];
  const parts = [
    { title: "In the test", cell: ({ title, hint: more }) => twoLines(title, more) },
    side("Before", old),
    side("After", now),
    test.isFair && numeric("Change", change),
  ];
  const canScore = result.test_from != null && scoring === earlier;
  const why = [h("p", OWN_TESTS), canScore && h("p", SCORE_FIRST)];
  return card(
    { title: "Before and after", hint },
    !test.isFair && notice("warn", "The two jobs have different tests", why),
    table("Before and after", parts, FIGURES),
    test.isFair && caveats(test, result),
  );
}

function basis({ nodes, sizes, checked }) {
  if (sizes.some((size) => size !== nodes)) {
    const own = sizes.map((size) => count(size)).join(" and ");
    return `Their tests differ (${own}), so both are on the ${count(nodes)} that they share.`;
  }
  return checked < nodes
    ? `Both tests hold ${count(nodes)}; the first ${count(checked)} were checked to be the same.`
    : `Both are measured on the same ${plural(nodes, nouns.node)}.`;
}

const caveats = ({ positives }, { positives_only: isBound }) =>
  h(
    "p.muted.small",
    positives < FEW_POSITIVES &&
      `With ${plural(positives, "known case")} in the test, a small change may be chance. `,
    isBound &&
      "Cases that nobody has found count as false alerts, so a model that finds more of them " +
        "can look worse.",
  );

/** A job in which the earlier model scored this graph, and so also the nodes that are new in it. */
async function predictJob({ page: { signal }, job }, earlier) {
  const filter = { graph_id: job.graph_id, status: "succeeded", limit: SEARCHED_JOBS };
  const { items } = await get("jobs", signal, filter);
  const isFound = (other) => other.kind === "predict" && other.model_id === earlier.model_id;
  return earlier.model_id && job.graph_id !== earlier.graph_id && items.find(isFound);
}

/** The job that the address names, or the last one trained on this graph or the version before. */
async function earlierJob({ page: { query, signal }, job, graph }) {
  const isDone = (other) => other?.kind === "train" && other.status === "succeeded";
  const given = query.get("before") && (await find(path`jobs/${query.get("before")}`, signal));
  if (isDone(given)) return given;
  for (const id of [graph.id, graph.parent_id].filter(Boolean)) {
    const filter = { graph_id: id, status: "succeeded", limit: SEARCHED_JOBS };
    const { items } = await get("jobs", signal, filter);
    const isOlder = (other) => new Date(other.created_at) < new Date(job.created_at);
    const found = items.find((other) => isDone(other) && isOlder(other));
    if (found) return found;
  }
  return null;
}
