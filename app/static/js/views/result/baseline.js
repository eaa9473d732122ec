// Plain GCN's figures for a job. `auto` brings its own; a named model borrows another job's.

import { get, send } from "../../api/http.js";
import { writing } from "../../components/access.js";
import { button } from "../../components/buttons.js";
import { reload } from "../../router.js";
import { path } from "../../urls.js";
import { isActive } from "../jobs/parts.js";

const SEARCHED_JOBS = 200;
const WAIT_SECONDS = 20;

/** Resolves to {metrics}, to {offer} with a button that trains the baseline, or to neither. */
export async function baselineOf(job, result, signal) {
  if (result.selection) return { metrics: result.selection.baseline_metrics };
  if (job.kind !== "train") return {};
  const [{ models }, { items }] = await Promise.all([
    get("defaults", signal),
    get("jobs", signal, { graph_id: job.graph_id, status: "succeeded", limit: SEARCHED_JOBS }),
  ]);
  // The seed draws the split, so another seed may mean other test nodes.
  const { seed, inductive } = job.config;
  const wanted = { kind: "train", model: "gcn", debias: "none", seed, inductive };
  // Left open, this would follow the graph, and plain GCN never reads edge activity.
  const params = { ...models.gcn.params, edge_activity: false };
  const holds = (actual, expected) =>
    Object.entries(expected).every(([name, value]) => actual[name] === value);
  const isBaseline = ({ config }) => holds(config, wanted) && holds(config.params, params);
  if (isBaseline(job)) return {};
  const other = items.find(isBaseline);
  if (other) return { metrics: (await get(path`jobs/${other.id}/result`, signal)).metrics };
  const train = () => run({ ...wanted, params, graph_id: job.graph_id }, signal);
  return { offer: writing(button("Train plain GCN to compare", train, "small")) };
}

async function run(config, signal) {
  let job = await send("POST", "jobs", config);
  while (isActive(job)) job = await get(path`jobs/${job.id}`, signal, { wait: WAIT_SECONDS });
  if (job.error) throw new Error(job.error.message);
  await reload();
}
