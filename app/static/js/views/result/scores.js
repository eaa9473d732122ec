// How the scores are spread, and how a graph differs from the one its model was trained on.

import { get } from "../../api/http.js";
import { card, columns, facts } from "../../components/layout.js";
import { barList, named } from "../../components/marks.js";
import { empty } from "../../components/states.js";
import { table } from "../../components/table.js";
import { count, fixed, signed, words } from "../../format.js";
import { histogram } from "../../plots/histogram.js";
import { path } from "../../urls.js";
import { EXPLANATIONS } from "./node-columns.js";

const TITLES = {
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

export async function scoresTab({ page, job, result: { anomalies } }) {
  const spreads = await get(path`jobs/${job.id}/histograms`, page.signal);
  const spread = (field, title, threshold) =>
    spreads[field] &&
    card({ title, hint: EXPLANATIONS[field] }, histogram(title, spreads[field], threshold));
  return columns(
    spread("anomaly_score", "Anomaly score", anomalies?.threshold),
    anomalies && flags(anomalies),
    Object.entries(TITLES).map(([field, title]) => spread(field, title)),
  );
}

function flags({ flagged, threshold, contamination, guarded, causes }) {
  const rows = Object.entries(causes)
    .filter(([, nodes]) => nodes)
    .sort(([, one], [, other]) => other - one)
    .map(([cause, nodes]) => ({
      label: CAUSES[cause] ?? words(cause),
      fraction: nodes / flagged,
      text: count(nodes),
      colour: "var(--bad)",
    }));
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
  if (!drift.length)
    return card(
      {},
      empty("No feature has moved", "This graph resembles the one that the model was trained on."),
    );
  return card(
    {
      title: "Features that moved since training",
      hint: "Predictions that rest on them deserve less trust.",
    },
    table(
      "Drift",
      [
        { title: "Feature", cell: ({ feature }) => named(feature) },
        {
          title: "Shift",
          hint: "In standard deviations",
          look: "number",
          cell: ({ shift }) => signed(shift, 2),
        },
        { title: "Spread ratio", look: "number", cell: ({ spread_ratio: ratio }) => fixed(ratio) },
        { title: "What changed", look: "text", cell: ({ message }) => message },
      ],
      drift,
    ),
  );
}
