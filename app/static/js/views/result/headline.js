// The few figures above a result's tabs. Each leads to the tab that explains it.

import { named, stat, stats } from "../../components/index.js";
import { count, duration, fixed, plural, share } from "../../format.js";
import { METRICS, gapText } from "../../measures.js";
import { to } from "../../urls.js";
import { classTitle, nouns } from "../../vocabulary.js";
import { range, whole } from "../queue/expectation.js";
import { chosenThreshold, listQuery } from "./lists.js";

export async function headline(subject) {
  const { job, result, estimates } = subject;
  const { anomalies, bias_report: bias, drift, experiment } = result;
  const [link, hasRisk] = [(tab) => to.job(job.id, tab), result.positive_class != null];
  return stats(
    estimates?.population > 0 && casesLeft(estimates, link("queue")),
    hasRisk && (await alerts(subject)),
    quality(result, link("quality")),
    anomalies && abnormal(anomalies, link("suspects"), !hasRisk),
    bias && labelBias(bias, link("bias")),
    drift && moved(drift, link("drift")),
    experiment && runs(experiment),
    computing(result, result.kind === "train" && link("training")),
  );
}

function casesLeft({ positives_left: left, population }, href) {
  const note = `${range(left, count)}, among ${plural(population, `unlabelled ${nouns.node}`)}`;
  return stat("Cases left to find", `about ${count(left.estimate)}`, note, href);
}

async function alerts({ job, result, estimates, ask }) {
  const chosen = chosenThreshold(job);
  const query = listQuery("queue", { alert: true, min_risk: chosen, limit: 1 });
  const { total } = await ask("nodes", query);
  const right = chosen == null && estimates.precision;
  const note = right
    ? `${whole(right.estimate)} of all alerts should be right (${range(right, whole)})`
    : ["looking for ", named(classTitle(result.positive_class))];
  const href = to.job(job.id, "queue", { alert: true });
  return stat("Alerts to review", count(total), note, href, total > 0 && "bad");
}

function abnormal({ flagged, flagged_share: part }, href, isMain) {
  const [note, tone] = [
    `${share(part)} have values that look wrong`,
    flagged > 0 && isMain && "bad",
  ];
  return stat(`Abnormal ${nouns.nodes}`, count(flagged), note, href, tone);
}

function labelBias({ biased, labelled, effective_sample_size: worth }, href) {
  const note = biased
    ? `${plural(labelled, "label")} are worth ${count(worth)} unbiased ones`
    : `among ${plural(labelled, "training label")}`;
  return stat("Label bias", biased ? "Found" : "None found", note, href, biased && "warn");
}

function moved({ length }, href) {
  const value = length ? plural(length, "feature") : "None found";
  return stat("Drift", value, "compared with the training graph", href, length > 0 && "warn");
}

function runs({ finished_runs: finished, failures: { length: failed } }) {
  const note = failed ? `${count(failed)} more failed` : "none failed";
  return stat("Runs", count(finished), note, null, failed > 0 && "warn");
}

function computing({ timing, selection }, href) {
  const blended = selection?.candidates.filter((candidate) => candidate.share > 0).length;
  const choice =
    selection && (blended > 1 ? `; blends ${blended} models` : `; chose ${selection.chosen}`);
  return stat(
    "Computing time",
    duration(timing.train_seconds),
    [`on ${timing.device}`, choice],
    href,
  );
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
    return stat(label, fixed(own.auprc, 3), note, href);
  }
  const key = classes.length === 2 && own.auroc != null ? "auroc" : "accuracy";
  const baseline = selection?.baseline_metrics?.[split]?.[key];
  const gain = gapText(METRICS[key], own[key], baseline);
  const note =
    baseline == null ? `on ${plural(own.nodes, nouns.node)}` : `${gain} against plain GCN`;
  return stat(
    `${name} ${key === "auroc" ? "AUROC" : key}`,
    METRICS[key].show(own[key]),
    note,
    href,
  );
}
