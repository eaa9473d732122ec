// How the labelled nodes differ from the rest, and the weights learned against that.

import {
  badge, card, columns, facts, named, notice, numeric, table, twoLines,
} from "../../components/index.js";
import { h, present } from "../../dom.js";
import { fixed, number, percent, signed } from "../../format.js";
import { inOwnWords } from "../../vocabulary.js";
import { spreadCard } from "./scores.js";

export async function biasTab({ result, ask }) {
  const { bias_report: report, debias } = result;
  const spreads = await ask("histograms");
  const labels = spreads.sample_weight?.counts.reduce((sum, nodes) => sum + nodes, 0);
  return [
    report && reportCard(report),
    debias && columns(weightsCard(debias, labels), spreadCard(result, spreads, "sample_weight")),
  ];
}

const CONTRASTS = [
  ["degree", "Neighbours", "The mean number", number],
  [
    "neighbour_agreement",
    "Neighbour agreement",
    "Neighbours predicted to share its class",
    percent,
  ],
  ["label_agreement", "Label agreement", "Neighbours predicted to have its label", percent],
];
const FEATURE = { hint: "A feature, as scaled for the model", show: (value) => fixed(value, 3) };
const NO_WEIGHTS =
  "No weights were learned. For them, set “Debias” to “dvd”, or use the automatic model.";

function reportCard(report) {
  const rows = present([
    CONTRASTS.map(
      ([key, title, hint, show]) => report[key] && { ...report[key], title, hint, show },
    ),
    report.features.map((feature) => ({ ...feature, ...FEATURE, title: named(feature.name) })),
  ]);
  const finding = ({ notable }) =>
    notable ? badge("Notable", "warn") : h("span.muted", "Not notable");
  const parts = [
    { title: "Quantity", cell: ({ title, hint }) => twoLines(title, hint) },
    numeric("With a label", ({ labelled, show }) => show(labelled)),
    numeric("The rest", ({ rest, show }) => show(rest)),
    numeric("Gap in standard deviations", ({ effect_size: gap }) => signed(gap, 2)),
    { title: "Finding", cell: finding },
  ];
  const texts = present([report.how_chosen, report.blind_spot, report.summary]).map(inOwnWords);
  const hint = "A model learns the wrong things if what has a label is unlike the rest.";
  return card(
    { title: "Bias report", hint },
    notice(report.biased ? "warn" : "good", null, texts.map((text) => h("p", text))),
    rows.length > 0 && table("Bias report", parts, rows),
  );
}

function weightsCard(debias, labels) {
  if (debias.effective_sample_size == null) {
    return card({ title: "Debiasing" }, h("p.muted", NO_WEIGHTS));
  }
  const unapplied = debias.selection
    ? "These weights undo the choice of labels in the risks, the threshold and the estimates."
    : "These weights were learned for inspection. The model was trained without them.";
  const hint = debias.applied ? "The model was trained with these weights." : unapplied;
  const { correlation_before: before, correlation_after: after, raw_mean_weight: mean } = debias;
  return card(
    { title: "Debiasing", hint },
    facts([
      ["Method", debias.method],
      // Not as a count, which would compete with what the bias report says the labels are worth.
      labels > 0 && [
        "Evenness of the weights",
        percent(debias.effective_sample_size / labels, 0),
        "(Σw)² / nΣw²; 100% if all are equal",
      ],
      before > 0 &&
        after != null && [
          "Correlation left by the weights",
          percent(after / before, 0),
          "Among the traits that the model learned; less leaves less room for chance patterns",
        ],
      mean != null && ["Mean weight as learned", number(mean), "Before scaling to 1"],
    ]),
  );
}
