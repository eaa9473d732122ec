// Plain GCN's figures for a job. Unless `auto` brings its own, they are another job's.

import { get, send } from "../../api/index.js";
import { button, writing } from "../../components/index.js";
import { reload } from "../../router.js";
import { path } from "../../urls.js";
import { isActive } from "../jobs/parts.js";

const SEARCHED_JOBS = 200;
const WAIT_SECONDS = 20;
const NAME = "Plain GCN beside ";
// What decides which nodes are learned from and tested.
const OF_THE_TEST = [
  "seed",
  "inductive",
  "split_by",
  "test_from",
  "label_delay",
  "positives_only",
  "verdicts",
];

/** A job that was trained only to be compared with. */
export const isBaseline = ({ name }) => Boolean(name?.startsWith(NAME));

/** Resolves to {metrics}, to {offer} with a button that trains the baseline, or to neither. */
export async function baselineOf(job, result, signal) {
  if (result.selection?.baseline_metrics) return { metrics: result.selection.baseline_metrics };
  if (job.kind !== "train") return {};
  const [{ models }, { items }] = await Promise.all([
    get("defaults", signal),
    get("jobs", signal, { graph_id: job.graph_id, status: "succeeded", limit: SEARCHED_JOBS }),
  ]);
  const test = Object.fromEntries(OF_THE_TEST.map((name) => [name, job.config[name]]));
  const wanted = { kind: "train", model: "gcn", debias: "none", ...test };
  // Left open, this would follow the graph, and plain GCN never reads edge activity.
  const params = { ...models.gcn.params, edge_activity: false };
  const holds = (actual, expected) =>
    Object.entries(expected).every(([name, value]) => actual[name] === value);
  const isPlain = ({ config }) => holds(config, wanted) && holds(config.params, params);
  if (isPlain(job)) return {};
  const { positive_class } = result;
  for (const { id } of items.filter(isPlain)) {
    const other = await get(path`jobs/${id}/result`, signal);
    if (other.positive_class === positive_class) return { metrics: other.metrics };
  }
  const own = { name: NAME + job.id, graph_id: job.graph_id, positive_class };
  const train = () => run({ ...wanted, params, ...own }, signal);
  return { offer: writing(button("Train plain GCN to compare", train, "small")) };
}

async function run(config, signal) {
  let job = await send("POST", "jobs", config);
  while (isActive(job)) job = await get(path`jobs/${job.id}`, signal, { wait: WAIT_SECONDS });
  if (job.error) throw new Error(job.error.message);
  await reload();
}
