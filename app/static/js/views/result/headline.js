// The few figures above a result's tabs. Each leads to the tab that explains it.

import { stat, stats } from "../../components/layout.js";
import { named } from "../../components/marks.js";
import { count, duration, fixed, plural, share } from "../../format.js";
import { METRICS, gapText } from "../../measures.js";
import { to } from "../../urls.js";
import { classTitle, nouns } from "../../vocabulary.js";
import { range, whole } from "../queue/expectation.js";
import { chosenThreshold, listQuery } from "./lists.js";

export async function headline({ job, result, estimates, ask }) {
  const { anomalies, bias_report: bias, drift, experiment, timing } = result;
  const link = (tab) => to.job(job.id, tab);
  const waiting =
    result.positive_class != null &&
    (await ask("nodes", listQuery("queue", { alert: true, min_risk: chosenThreshold(job), limit: 1 })));
  const { positives_left: left, precision, population } = estimates ?? {};
  return stats(
    population > 0 &&
      stat({
        label: "Cases left to find",
        value: `about ${count(left.estimate)}`,
        note: `${range(left, count)}, among ${plural(population, `unlabelled ${nouns.node}`)}`,
        href: link("queue"),
      }),
    waiting &&
      stat({
        label: "Alerts to review",
        value: count(waiting.total),
        note: precision && chosenThreshold(job) == null
          ? `${whole(precision.estimate)} of all alerts should be right (${range(precision, whole)})`
          : ["looking for ", named(classTitle(result.positive_class))],
        tone: waiting.total > 0 && "bad",
        href: to.job(job.id, "queue", { alert: true }),
      }),
    quality(result, link("quality")),
    anomalies &&
      stat({
        label: `Flagged ${nouns.nodes}`,
        value: count(anomalies.flagged),
        note: `${share(anomalies.flagged_share)} have abnormal values`,
        tone: anomalies.flagged > 0 && !waiting && "bad",
        href: link("suspects"),
      }),
    bias &&
      stat({
        label: "Label bias",
        value: bias.biased ? "Found" : "None found",
        note: bias.biased
          ? `${plural(bias.labelled, "label")} are worth ${count(bias.effective_sample_size)} unbiased ones`
          : `among ${plural(bias.labelled, "training label")}`,
        tone: bias.biased && "warn",
        href: link("bias"),
      }),
    drift &&
      stat({
        label: "Drift",
        value: drift.length ? plural(drift.length, "feature") : "None found",
        note: "compared with the training graph",
        tone: drift.length > 0 && "warn",
        href: link("drift"),
      }),
    experiment &&
      stat({
        label: "Runs",
        value: count(experiment.finished_runs),
        note: experiment.failures.length
          ? `${count(experiment.failures.length)} more failed`
          : "none failed",
        tone: experiment.failures.length > 0 && "warn",
      }),
    stat({
      label: "Computing time",
      value: duration(timing.train_seconds),
      note: result.selection
        ? `on ${timing.device}; ${choiceOf(result.selection)}`
        : `on ${timing.device}`,
      href: result.kind === "train" && link("training"),
    }),
  );
}

function choiceOf({ chosen, candidates }) {
  const blended = candidates.filter((candidate) => candidate.share > 0).length;
  return blended > 1 ? `blends ${blended} models` : `chose ${chosen}`;
}

/** Accuracy flatters a model that ignores a rare class, so a measure of ranking leads. */
function quality({ metrics, selection, classes, positive_class: positive, ...result }, href) {
  const split = ["test", "val", "train"].find((name) => metrics?.[name]);
  if (!split) return null;
  const own = metrics[split];
  const name = { test: "Test", val: "Validation", train: "Training" }[split];
  if (positive != null && own.auprc != null && own.base_rate != null) {
    const note = `${name} AUPRC; guessing gives ${fixed(own.base_rate, 3)}`;
    const label = `Ranking${result.positives_only ? " of known cases" : " quality"}`;
    return stat({ label, value: fixed(own.auprc, 3), note, href });
  }
  const key = classes.length === 2 && own.auroc != null ? "auroc" : "accuracy";
  const baseline = selection?.baseline_metrics?.[split]?.[key];
  const gain = gapText(METRICS[key], own[key], baseline);
  return stat({
    label: `${name} ${key === "auroc" ? "AUROC" : key}`,
    value: METRICS[key].show(own[key]),
    note: baseline == null ? `on ${plural(own.nodes, "node")}` : `${gain} against plain GCN`,
    href,
  });
}
