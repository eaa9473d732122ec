// Adding data to a job's graph, and running the job again with all that is new.

import { latestVersion } from "../../api/lookups.js";
import { writing } from "../../components/access.js";
import { button, linkButton } from "../../components/buttons.js";
import { card, facts } from "../../components/layout.js";
import { h } from "../../dom.js";
import { count, moment, plural } from "../../format.js";
import { to, withQuery } from "../../urls.js";
import { nouns } from "../../vocabulary.js";
import { loadLog } from "../case/log.js";
import { graphLink, runAgain } from "../jobs/parts.js";

export async function retrainCard({ page, job, graph }) {
  const latest = await latestVersion(graph, page.signal);
  const log = await loadLog(latest.id, page.signal, { limit: 1, note_only: false });
  const isTraining = job.kind === "train";
  const again = () => runAgain(job, latest.id, page.signal);
  const { events } = graph.profile;
  const gained = (pick, noun) => plural(pick(latest.profile) - pick(graph.profile), noun);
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
            events
              ? gained((one) => one.node_types[events.noun], events.noun)
              : `${gained((one) => one.edge_rows, nouns.edge)} and ${gained((one) => one.nodes, nouns.node)}`,
            [graphLink(latest.id, latest.name), `, ${moment(latest.created_at)}`],
          ],
    ]),
  );
}
