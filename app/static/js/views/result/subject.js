import { get, resultOf } from "../../api/index.js";
import { path } from "../../urls.js";
import { speakOf } from "../../vocabulary.js";

/** What every view of a finished job works from. `ask` reads one of the job's own routes. */
export async function subjectOf(page, job) {
  const [result, graph] = await Promise.all([
    resultOf(job, page.signal),
    get(path`graphs/${job.graph_id}`, page.signal),
  ]);
  speakOf(graph.profile, result.positive_class);
  const ask = (route, query, signal = page.signal) =>
    get(`${path`jobs/${job.id}`}/${route}`, signal, query);
  return { page, job, result, graph, ask };
}
