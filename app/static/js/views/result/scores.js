// How the scores are spread, and how a graph differs from the one its model was trained on.

import { card, columns, facts } from "../../components/layout.js";
import { barList, named } from "../../components/marks.js";
import { emptyCard } from "../../components/states.js";
import { numeric, table } from "../../components/table.js";
import { count, fixed, signed, words } from "../../format.js";
import { histogram } from "../../plots/histogram.js";
import { meaningOf, titleOf } from "./meanings.js";

const TITLES = {
  risk: "Risk",
  anomaly_score: "Anomaly score",
  beta: "β",
  sample_weight: "Sample weight",
  confidence: "Confidence",
  label_suspicion: "Label suspicion",
};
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
    { title: titleOf(field, TITLES[field], result), hint: meaningOf(field, result) },
    histogram(TITLES[field], spreads[field], threshold),
  );

function flags({ flagged, threshold, contamination, guarded, causes }) {
  const rows = Object.entries(causes)
    .filter(([, nodes]) => nodes)
    .sort(([, one], [, other]) => other - one)
    .map(([key, nodes]) => [CAUSES[key] ?? words(key), nodes / flagged, count(nodes), "var(--bad)"]);
  const origin =
    contamination == null
      ? "Calibrated to flag few nodes of a clean graph"
      : `From contamination ${contamination}`;
  return card(
    {
      title: "Why nodes are flagged",
      hint: flagged ? "By each node's strongest signal." : "None is.",
    },
    flagged > 0 && barList(rows),
    facts([
      ["Threshold", fixed(threshold, 3), origin],
      guarded != null && [
        "Guarded nodes",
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
        { title: "What changed", look: "text", cell: ({ message }) => message },
      ],
      drift,
    ),
  );
}
