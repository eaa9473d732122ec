// Two jobs' quality on nodes whose labels neither learned from. New labels move a test by time on.

import { get } from "../../api/index.js";
import { path } from "../../urls.js";

const MOST_NODES = 10_000;
const CHECKED_NODES = 1000;
const IDS_IN_A_QUERY = 100;
const LEAST_SHARED = 0.5;

/**
 * Resolves to {figures, isFair, nodes, sizes, checked, positives}, or to null without a test.
 * A test that is too large to fetch is not scored again: the jobs' own figures stand, and count
 * as fair only if the sizes, the positives and the first ids agree.
 */
export async function onSharedTest(jobs, results, signal) {
  const tests = results.map(({ metrics }) => metrics?.test);
  if (!tests.every((test) => test?.base_rate > 0)) return null;
  const sizes = tests.map(({ nodes }) => nodes);
  const limit = Math.max(...sizes) > MOST_NODES ? CHECKED_NODES : MOST_NODES;
  const pages = await Promise.all(
    jobs.map(({ id }) => get(path`jobs/${id}/nodes`, signal, { tested: true, sort: "id", limit })),
  );
  const [old, now] = pages.map(({ items }, side) => judged(items, results[side]));
  const isCut = pages.some(({ items, total }) => items.length < total);
  if (results[1].test_from != null && !isCut) await addUnlabelled(jobs[0], old, now, signal);
  const shared = [...old.keys()].filter((id) => old.get(id).truth === now.get(id)?.truth);
  const stated = { figures: results.map(statedFigures), sizes, checked: shared.length };

  if (isCut) {
    const [positives, others] = tests.map(({ nodes, base_rate: rate }) => Math.round(nodes * rate));
    const isFair = sizes[0] === sizes[1] && positives === others && shared.length === old.size;
    return { ...stated, isFair, nodes: sizes[0], positives };
  }
  const positives = shared.filter((id) => old.get(id).truth).length;
  if (!positives || shared.length < LEAST_SHARED * Math.min(...sizes)) return stated;
  const figures = [old, now].map((side) => figuresOf(shared.map((id) => side.get(id))));
  return { ...stated, figures, isFair: true, nodes: shared.length, positives };
}

/** The later test's nodes that had no label in the earlier job, with that job's scores. */
async function addUnlabelled(job, old, now, signal) {
  const missing = [...now.keys()].filter((id) => !old.has(id));
  while (missing.length) {
    const query = { id: missing.splice(0, IDS_IN_A_QUERY), limit: IDS_IN_A_QUERY };
    const { items } = await get(path`jobs/${job.id}/nodes`, signal, query);
    for (const { id, label, risk, alert } of items) {
      if (label == null) old.set(id, { risk, alert, truth: now.get(id).truth });
    }
  }
}

const judged = (nodes, { positive_class: positive }) =>
  new Map(
    nodes.map(({ id, label, risk, alert }) => [id, { risk, alert, truth: label === positive }]),
  );

const statedFigures = ({ metrics, operating_point: point }) => ({
  auprc: metrics.test.auprc,
  ...(point?.measured_on === "test" && { precision: point.precision, recall: point.recall }),
});

function figuresOf(nodes) {
  const positives = (some) => some.filter(({ truth }) => truth).length;
  const [all, alerts] = [positives(nodes), nodes.filter(({ alert }) => alert)];
  const ranked = nodes.toSorted((one, other) => other.risk - one.risk);
  let [taken, found, auprc] = [0, 0, 0];
  // Nodes of equal risk are taken together, as in the service's own figure.
  for (const tied of Map.groupBy(ranked, ({ risk }) => risk).values()) {
    taken += tied.length;
    found += positives(tied);
    auprc += (positives(tied) / all) * (found / taken);
  }
  const precision = alerts.length ? positives(alerts) / alerts.length : null;
  return { auprc, precision, recall: positives(alerts) / all };
}
