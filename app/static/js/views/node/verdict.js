// What a job or an online prediction says of one node.

import { card, facts } from "../../components/layout.js";
import { barList, classChip, meter } from "../../components/marks.js";
import { h } from "../../dom.js";
import { fixed, number, percent } from "../../format.js";
import { seriesColour } from "../../theme.js";
import { EXPLANATIONS, looksMislabelled } from "../result/node-columns.js";

const MOST_CLASSES = 7;

export const reasonsCard = (node, threshold) =>
  card(
    { title: node.flagged ? "Why it is suspect" : "How abnormal it is" },
    gauge(node, threshold),
    reasonList(node),
    facts([
      node.beta != null && ["β", fixed(node.beta), EXPLANATIONS.beta],
      node.residual != null && ["Residual", number(node.residual), EXPLANATIONS.residual],
    ]),
  );

export const reasonList = ({ reasons, flagged }) =>
  reasons?.length
    ? h(
        "ul.sentences.reasons",
        { class: flagged && "alarming" },
        reasons.map((text) => h("li", text)),
      )
    : h("p.muted", "Nothing about it stands out.");

const gauge = ({ anomaly_score: score, flagged }, threshold) =>
  score != null &&
  h(
    "div.gauge",
    meter(score, flagged),
    h("small", "Anomaly score", threshold != null && `; flagged from ${fixed(threshold)} up`),
  );

export function predictionCard(node, classes) {
  if (!node.probabilities) return null;
  const row = (field, title, value) => node[field] != null && [title, value, EXPLANATIONS[field]];
  return card(
    { title: "Prediction" },
    probabilityBars(node, classes),
    facts([
      ["Uploaded label", classChip(node.label, classes) ?? h("span.muted", "None")],
      row(
        "label_suspicion",
        "Label suspicion",
        meter(node.label_suspicion, looksMislabelled(node)),
      ),
      row("suggested_label", "Suggested label", classChip(node.suggested_label, classes)),
      row("sample_weight", "Sample weight", fixed(node.sample_weight)),
    ]),
  );
}

export const probabilityBars = ({ probabilities }, classes) =>
  barList(
    Object.entries(probabilities)
      .sort(([, one], [, other]) => other - one)
      .slice(0, MOST_CLASSES)
      .map(([label, fraction]) => ({
        label,
        fraction,
        text: percent(fraction),
        colour: seriesColour(classes.indexOf(label)),
      })),
  );
