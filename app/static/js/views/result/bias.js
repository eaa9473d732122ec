// How the labelled nodes differ from the rest, and the weights learned against that.

import { card, columns, facts } from "../../components/layout.js";
import { badge, named } from "../../components/marks.js";
import { notice } from "../../components/states.js";
import { numeric, table, twoLines } from "../../components/table.js";
import { h, present } from "../../dom.js";
import { fixed, number, percent, signed } from "../../format.js";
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

function reportCard(report) {
  const row = (contrast, title, hint, show) => contrast && { ...contrast, title, hint, show };
  const rows = present([
    row(report.degree, "Neighbours", "The mean degree", number),
    row(
      report.neighbour_agreement,
      "Neighbour agreement",
      "Neighbours predicted to share the node's class",
      percent,
    ),
    row(
      report.label_agreement,
      "Label agreement",
      "Neighbours predicted to have its label; against validation nodes",
      percent,
    ),
    report.features.map((feature) =>
      row(feature, named(feature.name), "A feature, as scaled for the model", (value) =>
        fixed(value, 3),
      ),
    ),
  ]);
  const sentences = present([report.how_chosen, report.blind_spot, report.summary]);
  return card(
    {
      title: "Bias report",
      hint: "A model learns the wrong things if the labelled nodes are unlike the rest.",
    },
    notice(report.biased ? "warn" : "good", null, sentences.map((text) => h("p", text))),
    rows.length > 0 &&
      table(
        "Bias report",
        [
          { title: "Quantity", cell: ({ title, hint }) => twoLines(title, hint) },
          numeric("Training nodes", ({ labelled, show }) => show(labelled)),
          numeric("Other nodes", ({ rest, show }) => show(rest)),
          numeric("Gap in standard deviations", ({ effect_size: gap }) => signed(gap, 2)),
          {
            title: "Finding",
            cell: ({ notable }) =>
              notable ? badge("Notable", "warn") : h("span.muted", "Not notable"),
          },
        ],
        rows,
      ),
  );
}

function weightsCard(debias, labels) {
  if (debias.effective_sample_size == null) {
    return card(
      { title: "Debiasing" },
      h(
        "p.muted",
        "No sample weights were learned. To get them, set “Debias” to “dvd” or use the automatic model.",
      ),
    );
  }
  const unapplied = debias.selection
    ? "These weights undo the choice of labels in the risks, the threshold and the estimates."
    : "These weights were learned for inspection. The model was trained without them.";
  const hint = debias.applied ? "The model was trained with these weights." : unapplied;
  const figure = (title, value, explanation) =>
    value != null && [title, number(value), explanation];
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
      figure(
        "Correlation before",
        debias.correlation_before,
        "How much the traits that the model learned go together among the labelled nodes. " +
          "A sum over pairs of traits, so only the change matters",
      ),
      figure("Correlation after", debias.correlation_after, "With the weights; lower means less room for chance patterns"),
      figure("Mean weight as learned", debias.raw_mean_weight, "Before scaling to 1"),
    ]),
  );
}
