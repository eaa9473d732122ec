// What several views say about a job, and do with one.

import { get, send } from "../../api/index.js";
import {
  badge, button, named, progressBar, rowLink, sentences, table, twoLines, writing,
} from "../../components/index.js";
import { h, present } from "../../dom.js";
import { count, duration, moment, percent, words } from "../../format.js";
import { navigate } from "../../router.js";
import { path, to } from "../../urls.js";
import { reworded } from "../../wording.js";

const TONES = { running: "info", succeeded: "good", failed: "bad" };
const TITLES = { detect: "Detect anomalies", predict: "Predict", experiment: "Experiment" };

export const isActive = (job) => job.status === "queued" || job.status === "running";

export const graphLink = (id, name) => h("a", { href: to.graph(id) }, named(name));

export const statusBadge = (job) => badge(words(job.status), TONES[job.status]);

function modelTitle({ model, debias }) {
  const plain = model === "dgnn" || !debias || debias === "none";
  return plain ? model : `${model} + ${debias}`;
}

const byModel = (config, automatic, prefix) =>
  config.model === "auto" ? automatic : `${prefix} ${modelTitle(config)}`;

export const modelName = ({ name, job_name: jobName, config }) =>
  name ?? jobName ?? byModel(config, "Automatic model", "Model");

export const jobTitle = ({ name, kind, config }) =>
  name ?? TITLES[kind] ?? byModel(config, "Automatic training", "Train");

export const runTime = (job) =>
  job.started_at &&
  job.finished_at &&
  duration((new Date(job.finished_at) - new Date(job.started_at)) / 1000);

export function progressText({ kind, progress: { epoch, fraction, eta_seconds: eta } }) {
  const step =
    epoch > 0 && (kind === "experiment" ? `${count(epoch)} runs done` : `epoch ${count(epoch)}`);
  const left = eta != null && (eta < 1 ? "almost done" : `about ${duration(eta, 0)} left`);
  return present([percent(Math.min(fraction, 0.99), 0), step, left]).join(" · ");
}

export const cancelButton = (job, look) =>
  writing(button("Cancel", () => send("POST", path`jobs/${job.id}/cancel`), look));

/** `place` is the tab and query of the job's page to go to. */
export async function submitJob(config, ...place) {
  navigate(to.job((await send("POST", "jobs", config)).id, ...place));
}

/** With all verdicts so far, and the same positive class even if a new job would choose another. */
export async function runAgain({ id, kind, status, config }, graphId, signal) {
  const trained = kind === "train" && status === "succeeded";
  const { positive_class } = trained ? await get(path`jobs/${id}/result`, signal) : config;
  const place = kind === "train" ? ["loop", { before: id }] : [];
  await submitJob({ ...config, positive_class, graph_id: graphId, verdicts: null }, ...place);
}

/** `graphName` adds a column of graphs, and `pick` one in front. */
export const jobsTable = (jobs, { graphName, pick } = {}) =>
  table(
    "Jobs",
    [
      pick && { title: h("span.unseen", "Compare"), look: "shrink", cell: pick },
      {
        title: "Job",
        look: "lead",
        cell: (job) => twoLines(rowLink(to.job(job.id), jobTitle(job)), job.id),
      },
      graphName && { title: "Graph", cell: ({ graph_id: id }) => graphLink(id, graphName(id)) },
      { title: "Status", cell: statusBadge },
      sentences("Progress", progressCell),
      { title: "Worker", look: "muted optional", cell: (job) => job.worker },
      { title: "Created", look: "muted optional", cell: (job) => moment(job.created_at) },
      {
        title: h("span.unseen", "Actions"),
        look: "shrink",
        cell: (job) => isActive(job) && cancelButton(job, "small"),
      },
    ],
    jobs,
    { keyOf: (job) => job.id, look: "stacking" },
  );

function progressCell(job) {
  if (job.status === "running") {
    return twoLines(progressBar(job.progress.fraction, "Progress"), progressText(job));
  }
  const ended = job.status === "succeeded" ? "Took" : "Stopped after";
  const reason = job.waiting_reason ?? job.error?.message;
  const text = reason ? reworded(reason) : runTime(job) && `${ended} ${runTime(job)}`;
  return text && h("span.muted.clamped", { title: text }, text);
}
