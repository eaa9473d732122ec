// What many views look up.

import { path } from "../urls.js";
import { find, get } from "./http.js";

// Of a stored graph only the name changes, so each is fetched once.
const graphs = new Map();

export const forgetGraph = (id) => graphs.delete(id);

async function graphOf(id, signal) {
  if (!graphs.has(id)) graphs.set(id, await find(path`graphs/${id}`, signal));
  return graphs.get(id);
}

/** Resolves to a function from id to name. */
export async function namesOfGraphs(ids, signal) {
  await Promise.all([...new Set(ids)].filter(Boolean).map((id) => graphOf(id, signal)));
  return (id) => graphs.get(id)?.name ?? id;
}

const SEARCHED_GRAPHS = 100;

/** Of `all`, which lists the newest first: the last that was appended to this graph, or itself. */
function newestOf(graph, all) {
  const versions = new Map([[graph.id, graph]]);
  for (const one of all.toReversed()) if (versions.has(one.parent_id)) versions.set(one.id, one);
  return [...versions.values()].at(-1);
}

export const latestVersion = async (graph, signal) =>
  newestOf(graph, (await get("graphs", signal, { limit: SEARCHED_GRAPHS })).items);

/** A job's result. One that predicts no classes gets its graph's, for filters and colours. */
export async function resultOf(job, signal) {
  const result = await get(path`jobs/${job.id}/result`, signal);
  if (result.classes.length) return result;
  return { ...result, classes: Object.keys((await graphOf(job.graph_id, signal)).profile.classes) };
}
