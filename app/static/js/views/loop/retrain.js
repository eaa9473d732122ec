// Adding data to a job's graph, and running the job again with all that is new.

import { get } from "../../api/http.js";
import { writing } from "../../components/access.js";
import { button, linkButton } from "../../components/buttons.js";
import { card, facts } from "../../components/layout.js";
import { h } from "../../dom.js";
import { count, moment, plural } from "../../format.js";
import { path, to, withQuery } from "../../urls.js";
import { graphLink, runAgain } from "../jobs/parts.js";

const SEARCHED_GRAPHS = 100;

export async function retrainCard({ page, job, graph }) {
  const latest = await latestVersion(graph, page.signal);
  const log = await get(path`graphs/${latest.id}/verdicts`, page.signal, { limit: 1 });
  const isTraining = job.kind === "train";
  const again = () => runAgain(job, latest.id, page.signal);
  const gained = (key, noun) => plural(latest.profile[key] - graph.profile[key], noun);
  const title = isTraining ? "Train again" : "Score again";
  const hint = isTraining
    ? "With this job's settings, every verdict and the newest data. This job stays as it is."
    : "With the same model, on the newest data. This job stays as it is.";
  const add = linkButton("Add new data", withQuery(to.upload(), { onto: latest.id, job: job.id }));
  const aside = h("div.row", writing(add), writing(button(title, again, "primary")));
  return card(
    { title, hint, aside },
    facts([
      isTraining && [
        "Verdicts since this job",
        count(Math.max(log.total - (job.config.verdicts ?? 0), 0)),
        "Entries of the log, with withdrawals",
      ],
      latest === graph
        ? ["New data", "None"]
        : [
            "New data",
            `${gained("edge_rows", "edge row")} and ${gained("nodes", "node")}`,
            [graphLink(latest.id, latest.name), `, ${moment(latest.created_at)}`],
          ],
    ]),
  );
}

/** The newest graph that was appended to this one, directly or not; else itself. */
async function latestVersion(graph, signal) {
  const { items } = await get("graphs", signal, { limit: SEARCHED_GRAPHS });
  const versions = new Map([[graph.id, graph]]);
  for (const one of items.toReversed()) if (versions.has(one.parent_id)) versions.set(one.id, one);
  return [...versions.values()].at(-1);
}
