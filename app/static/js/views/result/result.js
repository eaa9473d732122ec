// A job that succeeded: the headline figures, then one tab for each question.

import { resultOf } from "../../api/lookups.js";
import { tabs } from "../../components/layout.js";
import { warnings } from "../../components/states.js";
import { present } from "../../dom.js";
import { to } from "../../urls.js";
import { settingsCard } from "../jobs/settings.js";
import { biasTab } from "./bias.js";
import { experimentTab } from "./experiment.js";
import { headline } from "./headline.js";
import { nodesTab } from "./nodes.js";
import { qualityTab } from "./quality.js";
import { driftTab, scoresTab } from "./scores.js";
import { trainingTab } from "./training.js";

export async function resultView(page, job) {
  const result = await resultOf(job, page.signal);
  const offered = tabsOf(result);
  const current = offered.find(({ name }) => name === page.params.tab) ?? offered[0];
  const subject = { page, job, result };
  const [figures, content] = await Promise.all([headline(subject), current.view(subject)]);
  const links = offered.map((tab) => [tab.title, to.job(job.id, tab.name), tab === current]);
  return [figures, warnings(result.warnings), tabs("Result", links), content];
}

function tabsOf({ kind, metrics, bias_report: bias, debias, drift, experiment }) {
  const tab = (name, title, view) => ({ name, title, view });
  const labelled = metrics && Object.values(metrics).some(Boolean);
  return present([
    experiment
      ? tab("table", "Findings", experimentTab)
      : tab("suspects", "Suspect nodes", nodesTab("suspects")),
    kind === "train" && tab("labels", "Doubtful labels", nodesTab("labels")),
    !experiment && tab("nodes", "All nodes", nodesTab("nodes")),
    labelled && tab("quality", "Quality", qualityTab),
    !experiment && tab("scores", "Scores", scoresTab),
    (bias || debias) && tab("bias", "Label bias", biasTab),
    drift && tab("drift", "Drift", driftTab),
    kind === "train" && tab("training", "Training", trainingTab),
    tab("settings", "Settings", ({ job }) => settingsCard(job.config)),
  ]);
}
