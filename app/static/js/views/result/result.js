// A job that succeeded: the headline figures, then one tab for each question.

import { named, notice, tabs, warnings } from "../../components/index.js";
import { h, present } from "../../dom.js";
import { count, plural } from "../../format.js";
import { SCORE } from "../../measures.js";
import { to } from "../../urls.js";
import { classTitle } from "../../vocabulary.js";
import { logCard } from "../case/log.js";
import { settingsCard } from "../jobs/settings.js";
import { loopTab } from "../loop/loop.js";
import { range } from "../queue/expectation.js";
import { noQueueTab } from "../queue/no-queue.js";
import { queueTab } from "../queue/queue.js";
import { ringsTab } from "../rings/rings.js";
import { biasTab } from "./bias.js";
import { experimentTab } from "./experiment.js";
import { headline } from "./headline.js";
import { LISTS } from "./lists.js";
import { nodesTab } from "./nodes.js";
import { qualityTab } from "./quality.js";
import { driftTab, scoresTab } from "./scores.js";
import { subjectOf } from "./subject.js";
import { trainingTab } from "./training.js";

export async function resultView(page, job) {
  const subject = await subjectOf(page, job);
  const { result } = subject;
  subject.estimates = result.positive_class == null ? null : await subject.ask("estimates");
  const offered = tabsOf(result);
  const current = offered.find(({ name }) => name === page.params.tab) ?? offered[0];
  const [figures, content] = await Promise.all([headline(subject), current.view(subject)]);
  const links = offered.map((tab) => [tab.title, to.job(job.id, tab.name), tab === current]);
  // This one qualifies the metrics, so it stands beside them: on Queue and on Quality.
  const cautions = warnings(result.warnings.filter(({ code }) => code !== "positives_only"));
  return [comparison(result), figures, framing(result), cautions, tabs("Result", links), content];
}

/** A stream's retrained model beside the one that it was using. */
function comparison({ comparison: found }) {
  if (!found) return null;
  const { champion, challenger, difference: gap, rows, positives, promoted, reason } = found;
  const figures =
    gap &&
    `On the latest ${count(rows)} settled rows, with ${plural(positives, "case")}, the AUPRC is ` +
      `${SCORE.show(challenger)} for this model and ${SCORE.show(champion)} for the one in use ` +
      `before: ${SCORE.gap(gap.estimate)} (${range(gap, SCORE.gap)}).`;
  const title = promoted ? "The stream went over to this model" : "The stream kept its model";
  return notice(promoted ? "good" : "warn", title, h("p", reason), figures && h("p", figures));
}

/** Which class is looked for and why, and what the model was not allowed to learn from. */
function framing({ positive_class: name, positive_class_reason: why, left_out: columns }) {
  const lines = present([
    why && h("li", "Looking for ", named(classTitle(name)), ". ", why),
    columns.map(({ table, name: column, reason }) =>
      h("li", "Left out ", named(column), ` of the ${table}. `, reason),
    ),
  ]);
  return (
    lines.length > 0 && notice("info", null, h("ul", { "aria-label": "What was learned" }, lines))
  );
}

function tabsOf(result) {
  const { kind, metrics, bias_report: bias, debias, drift, experiment } = result;
  const hasRisk = result.positive_class != null;
  const tab = (name, title, view) => ({ name, title, view });
  const labelled = metrics && Object.values(metrics).some(Boolean);
  return present([
    hasRisk && [
      tab("queue", "Queue", queueTab),
      tab("rings", "Rings", ringsTab),
      tab("verdicts", "Verdicts", logCard),
      tab("loop", "Improve", loopTab),
    ],
    experiment
      ? tab("table", "Findings", experimentTab)
      : tab("suspects", LISTS.suspects.title, nodesTab("suspects")),
    kind === "train" && !hasRisk && tab("queue", "Queue", noQueueTab),
    kind === "train" &&
      !result.positives_only &&
      tab("labels", "Doubtful labels", nodesTab("labels")),
    !experiment && tab("nodes", LISTS.nodes.title, nodesTab("nodes")),
    labelled && tab("quality", "Quality", qualityTab),
    !experiment && tab("scores", "Scores", scoresTab),
    (bias || debias) && tab("bias", "Label bias", biasTab),
    drift && tab("drift", "Drift", driftTab),
    kind === "train" && tab("training", "Training", trainingTab),
    tab("settings", "Settings", ({ job }) => settingsCard(job.config)),
  ]);
}
