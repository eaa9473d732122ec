// The few figures above a result's tabs. Each leads to the tab that explains it.

import { get } from "../../api/http.js";
import { stat, stats } from "../../components/layout.js";
import { count, duration, fixed, percent, plural, share, signed } from "../../format.js";
import { path, to } from "../../urls.js";

export async function headline({ page, job, result }) {
  const { anomalies, bias_report: bias, drift, experiment, timing } = result;
  const link = (tab) => to.job(job.id, tab);
  const nodes =
    anomalies && (await get(path`jobs/${job.id}/nodes`, page.signal, { limit: 1 })).total;
  return stats(
    anomalies &&
      stat({
        label: "Flagged nodes",
        value: count(anomalies.flagged),
        note: `${share(anomalies.flagged_share)} of ${plural(nodes, "node")}`,
        tone: anomalies.flagged > 0 && "bad",
        href: link("suspects"),
      }),
    quality(result, link("quality")),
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
        ? `on ${timing.device}; chose ${result.selection.chosen}`
        : `on ${timing.device}`,
      href: result.kind === "train" && link("training"),
    }),
  );
}

/** With two classes accuracy flatters a model that ignores the rare one, so AUROC leads. */
function quality({ metrics, selection, classes }, href) {
  const split = ["test", "val", "train"].find((name) => metrics?.[name]);
  if (!split) return null;
  const own = metrics[split];
  const key = classes.length === 2 && own.auroc != null ? "auroc" : "accuracy";
  const baseline = selection?.baseline_metrics?.[split]?.[key];
  const gain =
    key === "auroc"
      ? signed(own[key] - baseline, 3)
      : `${signed(100 * (own[key] - baseline), 1)} points`;
  return stat({
    label: `${{ test: "Test", val: "Validation", train: "Training" }[split]} ${key === "auroc" ? "AUROC" : key}`,
    value: key === "auroc" ? fixed(own.auroc, 3) : percent(own.accuracy),
    note: baseline == null ? `on ${plural(own.nodes, "node")}` : `${gain} against plain GCN`,
    href,
  });
}
