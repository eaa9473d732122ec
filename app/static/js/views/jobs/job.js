// One job: its progress while it runs, then its result or why it has none.

import { get, namesOfGraphs, send, watch } from "../../api/index.js";
import {
  button, card, confirmDeletion, errorNotice, linkButton, named, notice, pageHeader, progressBar,
  prose, writing,
} from "../../components/index.js";
import { h, refresh } from "../../dom.js";
import { moment, words } from "../../format.js";
import { navigate, reload } from "../../router.js";
import { path, to } from "../../urls.js";
import { exportMenu } from "../result/filters.js";
import { resultView } from "../result/result.js";
import { liveCurves } from "./history.js";
import {
  cancelButton, graphLink, isActive, jobTitle, progressText, runTime, statusBadge,
} from "./parts.js";
import { settingsCard } from "./settings.js";

export async function jobView(page) {
  const job = await get(path`jobs/${page.params.id}`, page.signal);
  const graphName = (await namesOfGraphs([job.graph_id], page.signal))(job.graph_id);
  if (job.status === "succeeded") return [header(job, graphName), await resultView(page, job)];

  const [state, curves] = [h("div.stack"), liveCurves(page)];
  async function show(now) {
    refresh(state, header(now, graphName), stateOf(now));
    await curves.update(now);
  }
  await show(job);
  if (isActive(job)) {
    await watch(page, path`jobs/${job.id}`, {}, async (now) => {
      await (now.status === "succeeded" ? reload() : show(now));
      return isActive(now);
    });
  }
  return [state, curves.element, settingsCard(job.config)];
}

const header = (job, graphName) =>
  pageHeader({
    trail: [["Jobs", to.jobs()]],
    title: named(jobTitle(job)),
    badges: statusBadge(job),
    facts: [
      h("span", "Graph ", graphLink(job.graph_id, graphName)),
      job.model_id && h("a", { href: to.model(job.model_id) }, "Model"),
      moment(job.created_at),
      runTime(job) && `Took ${runTime(job)}`,
      job.id,
    ],
    actions: isActive(job) ? cancelButton(job) : finishedActions(job),
  });

function finishedActions(job) {
  async function remove() {
    const consequence = "Its result goes with it. A model that it trained stays.";
    if (!(await confirmDeletion(`the job “${jobTitle(job)}”`, consequence))) return;
    await send("DELETE", path`jobs/${job.id}`);
    navigate(to.jobs());
  }
  const succeeded = job.status === "succeeded";
  return [
    writing(button("Delete", remove, "quiet")),
    writing(linkButton("Edit and rerun", to.newJob({ from: job.id }), succeeded ? "" : "primary")),
    succeeded && job.kind !== "experiment" && exportMenu(job, ["Export", "Everything as"]),
  ];
}

function stateOf(job) {
  if (job.status === "failed") return errorNotice("The job failed", job.error);
  if (job.status === "cancelled")
    return notice("info", "The job was cancelled", h("p", "It has no result."));
  if (job.status === "queued")
    return notice("info", "Waiting to start", h("p", prose(job.waiting_reason ?? "")));
  const attempt = job.attempt > 1 ? `, attempt ${job.attempt}` : "";
  const stage = h("h2", words(job.progress.stage ?? "running"));
  const place = job.worker && `On ${job.worker}${attempt}. `;
  return card(
    {},
    h("div.row.spread", stage, h("span.number", progressText(job))),
    progressBar(job.progress.fraction, "Progress"),
    h("p.muted", place, "The result will appear here, and the job goes on if you leave."),
  );
}
