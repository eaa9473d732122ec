import { get } from "../../api/http.js";
import { resultOf } from "../../api/lookups.js";
import { path } from "../../urls.js";

/** What every view of a finished job works from. `ask` reads one of the job's own routes. */
export async function subjectOf(page, job) {
  const [result, graph] = await Promise.all([
    resultOf(job, page.signal),
    get(path`graphs/${job.graph_id}`, page.signal),
  ]);
  const ask = (route, query, signal = page.signal) =>
    get(`${path`jobs/${job.id}`}/${route}`, signal, query);
  return { page, job, result, graph, ask };
}
