// The curves of a finished training, and the candidates that `auto` chose among.

import { badge, card, facts, meter, numeric, table, twoLines } from "../../components/index.js";
import { h } from "../../dom.js";
import { count, duration } from "../../format.js";
import { METRICS } from "../../measures.js";
import { liveCurves } from "../jobs/history.js";

export async function trainingTab({ page, job, result: { selection, timing } }) {
  const curves = liveCurves(page);
  await curves.update(job);
  return [
    selection && card({ title: "Candidates", hint: selection.reason }, candidates(selection)),
    curves.element,
    card(
      { title: "Run" },
      facts([
        ["Epochs", count(timing.epochs)],
        timing.best_epoch != null && ["Epoch that was kept", count(timing.best_epoch)],
        ["Worker", `${job.worker} (${timing.device})`],
        job.attempt > 1 && ["Attempts", count(job.attempt)],
      ]),
    ),
  ];
}

function candidates({ chosen, metric, candidates: all }) {
  const [title, { show }] = [metric.replace("auroc", "AUROC"), METRICS[metric]];
  const isBlend = all.filter(({ share }) => share > 0).length > 1;
  const outcome = ({ name, status }) => [
    name === chosen && badge(isBlend ? "Largest share" : "Chosen", "good"),
    status !== "trained" && badge(status === "skipped" ? "Skipped" : "Cut short", "warn"),
  ];
  const settings = ({ model, debias, params }) =>
    JSON.stringify({ model, debias, params }, null, 1);
  return table(
    "Candidates",
    [
      {
        title: "Candidate",
        cell: (one) =>
          twoLines(
            h("span.row", h("span", { title: settings(one) }, one.name), outcome(one)),
            one.note,
          ),
      },
      // A result of storage format 1 has no shares.
      all.some(({ share }) => share > 0) && {
        title: "Share in the blend",
        hint: "Its part in the final model's answers",
        cell: ({ share }) => (share > 0 ? meter(share, false, 2) : null),
      },
      numeric(`Validation ${title}`, (one) => show(one.val_score)),
      numeric("Epochs", (one) => count(one.epochs)),
      numeric("Time", (one) => duration(one.seconds)),
    ],
    all,
  );
}
