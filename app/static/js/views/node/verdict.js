// What a job or an online prediction says of one node.

import { card, facts } from "../../components/layout.js";
import { barList, classChip, meter } from "../../components/marks.js";
import { h } from "../../dom.js";
import { decimalsFor, fixed, number, percent } from "../../format.js";
import { classColour, classTitle } from "../../vocabulary.js";
import { meaningOf, titleOf } from "../result/meanings.js";
import { looksMislabelled } from "../result/node-columns.js";

const MOST_CLASSES = 7;

const precise = (score) => fixed(score, decimalsFor([score]));

const scoreRow = (node, result) => (field, title, show) =>
  node[field] != null && [
    titleOf(field, title, result),
    show(node[field]),
    meaningOf(field, result),
  ];

export function reasonsCard(node, result) {
  const row = scoreRow(node, result);
  return card(
    {
      title: node.flagged ? "Why it is suspect" : "How abnormal it is",
      hint: meaningOf("anomaly_score", result),
    },
    gauge(node, result.anomalies?.threshold),
    reasonList(node),
    facts([row("beta", "β", precise), row("residual", "Residual", number)]),
  );
}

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

export function predictionCard(node, result) {
  if (!node.probabilities) return null;
  const [row, chip] = [scoreRow(node, result), (name) => classChip(name, result.classes)];
  return card(
    { title: "Prediction" },
    probabilityBars(node, result.classes),
    facts([
      row("risk", "Risk", (risk) => meter(risk, node.alert)),
      ["Label", chip(node.label) ?? h("span.muted", "None")],
      row("label_suspicion", "Label suspicion", (value) => meter(value, looksMislabelled(node))),
      row("suggested_label", "Suggested label", chip),
      row("sample_weight", "Sample weight", precise),
    ]),
  );
}

/** Of two classes the risk says it all, and unlike these it allows for how labels were chosen. */
export const probabilityBars = ({ probabilities, risk }, classes) =>
  (risk == null || classes.length > 2) &&
  barList(
    Object.entries(probabilities)
      .sort(([, one], [, other]) => other - one)
      .slice(0, MOST_CLASSES)
      .map(([name, chance]) => [classTitle(name), chance, percent(chance), classColour(name, classes)]),
  );
