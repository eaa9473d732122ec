// How the scores are spread, and how a graph differs from the one its model was trained on.

import {
  barList, card, columns, emptyCard, facts, named, numeric, sentences, table,
} from "../../components/index.js";
import { count, fixed, largestFirst, signed, words } from "../../format.js";
import { histogram } from "../../plots/histogram.js";
import { nouns } from "../../vocabulary.js";
import { meaningOf, titleOf } from "./meanings.js";

const CAUSES = {
  empty: "No features",
  impossible: "An impossible value",
  value: "An extreme value",
  combination: "An odd combination",
  size: "Too many or few features",
  missing: "Missing values",
  padding: "Too many common words",
  classes: "Resembles another class",
  residual: "Pulls against its neighbours",
  clique: "In a dense cluster",
  neighbours: "Unlike its neighbours",
};

export async function scoresTab({ result, ask }) {
  const { anomalies, operating_point: point } = result;
  const spreads = await ask("histograms");
  const spread = (field, threshold) => spreadCard(result, spreads, field, threshold);
  return columns(
    spread("risk", point?.threshold),
    spread("anomaly_score", anomalies?.threshold),
    anomalies && flags(anomalies),
    ["beta", "sample_weight", "confidence", "label_suspicion"].map((field) => spread(field)),
  );
}

export const spreadCard = (result, spreads, field, threshold) =>
  spreads[field] &&
  card(
    { title: titleOf(field, result), hint: meaningOf(field, result) },
    histogram(titleOf(field, {}), spreads[field], threshold),
  );

function flags({ flagged, threshold, contamination, guarded, causes }) {
  const rows = largestFirst(causes).filter(([, nodes]) => nodes)
    .map(([key, nodes]) => [
      CAUSES[key] ?? words(key),
      nodes / flagged,
      count(nodes),
      "var(--bad)",
    ]);
  const origin =
    contamination == null
      ? "Calibrated to flag few where the data are clean"
      : `From contamination ${contamination}`;
  return card(
    {
      title: `Why ${nouns.nodes} are flagged`,
      hint: flagged ? "By the strongest signal of each." : "None is.",
    },
    flagged > 0 && barList(rows),
    facts([
      ["Threshold", fixed(threshold, 3), origin],
      guarded != null && [
        `Guarded ${nouns.nodes}`,
        count(guarded),
        "Their features were kept from their neighbours",
      ],
    ]),
  );
}

export function driftTab({ result: { drift } }) {
  const alike = "This graph resembles the one that the model was trained on.";
  if (!drift.length) return emptyCard("No feature has moved", alike);
  return card(
    {
      title: "Features that moved since training",
      hint: "Predictions that rest on them deserve less trust.",
    },
    table(
      "Drift",
      [
        { title: "Feature", cell: ({ feature }) => named(feature) },
        numeric("Shift", ({ shift }) => signed(shift, 2), "In standard deviations"),
        numeric("Spread ratio", ({ spread_ratio: ratio }) => fixed(ratio)),
        sentences("What changed", ({ message }) => message),
      ],
      drift,
    ),
  );
}
