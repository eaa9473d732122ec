// Adding data to a job's graph, and running the job again with all that is new.

import { latestVersion } from "../../api/index.js";
import { button, card, facts, linkButton, writing } from "../../components/index.js";
import { h } from "../../dom.js";
import { count, moment } from "../../format.js";
import { to, withQuery } from "../../urls.js";
import { sizeOf } from "../../vocabulary.js";
import { loadLog } from "../case/log.js";
import { graphLink, runAgain } from "../jobs/parts.js";

export async function retrainCard({ page, job, graph }) {
  const latest = await latestVersion(graph, page.signal);
  const log = await loadLog(latest.id, page.signal, { limit: 1, note_only: false });
  const isTraining = job.kind === "train";
  const again = () => runAgain(job, latest.id, page.signal);
  const title = isTraining ? "Train again" : "Score again";
  const hint = isTraining
    ? "With this job's settings, every verdict and the newest data. This job stays as it is."
    : "With the same model, on the newest data. This job stays as it is.";
  const add = linkButton("Add new data", withQuery(to.upload(), { onto: latest.id, job: job.id }));
  const aside = h("div.row", writing(add), writing(button(title, again, "primary")));
  const verdicts = count(Math.max(log.total - (job.config.verdicts ?? 0), 0));
  const source = [graphLink(latest.id, latest.name), `, ${moment(latest.created_at)}`];
  const added = latest === graph ? ["None"] : [sizeOf(latest.profile, graph.profile), source];
  const since = isTraining && ["Verdicts since this job", verdicts, "With withdrawals"];
  return card({ title, hint, aside }, facts([since, ["New data", ...added]]));
}
