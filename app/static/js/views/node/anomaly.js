// Why a node's values stand out, what the model makes of it, and what surrounds it.

import {
  barList, card, classChip, columns, facts, listItems, meter, paged, table,
} from "../../components/index.js";
import { h } from "../../dom.js";
import { decimalsFor, fixed, largestFirst, number, percent } from "../../format.js";
import { anomalyMarks } from "../../plots/node-marks.js";
import { to } from "../../urls.js";
import { classColour, classTitle } from "../../vocabulary.js";
import { PAGE } from "../result/lists.js";
import { meaningOf, titleOf } from "../result/meanings.js";
import { looksMislabelled, nodeColumns } from "../result/node-columns.js";
import { featuresCard } from "./features.js";
import { loadNeighbourhood, neighbourhoodCard } from "./neighbourhood.js";

const MOST_CLASSES = 7;
const NEIGHBOUR_FIELDS = ["id", "anomaly_score", "reasons", "label", "prediction", "degree"];

export async function anomalyCards(subject, node) {
  const { page, job, result, ask } = subject;
  const subgraph = await loadNeighbourhood(subject, node);
  const linkTo = ({ id }) => to.node(job.id, id, { side: "anomaly" });
  const draw = (rows) =>
    table("Neighbours", nodeColumns(subject, NEIGHBOUR_FIELDS, rows, linkTo), rows, {
      look: "linked stacking",
    });
  const start = { noun: "neighbour", neighbours_of: node.id, sort: "-anomaly_score", limit: PAGE };
  const [features, list] = await Promise.all([
    featuresCard(subject, node, subgraph),
    paged(page, (query, signal) => ask("nodes", query, signal), draw, start),
  ]);
  return [
    columns(
      h("div.stack", reasonsCard(node, result), predictionCard(node, result)),
      neighbourhoodCard(subject, node, subgraph, anomalyMarks(subgraph, result), "anomaly"),
    ),
    features,
    !list.isEmpty && card({ title: "Neighbours", hint: "The most suspect first." }, list.element),
  ];
}

const precise = (score) => fixed(score, decimalsFor([score]));

const scoreRow = (node, result) => (field, show) =>
  node[field] != null && [titleOf(field, result), show(node[field]), meaningOf(field, result)];

function reasonsCard(node, result) {
  const { anomaly_score: score, flagged } = node;
  const from = result.anomalies && `; flagged from ${fixed(result.anomalies.threshold)} up`;
  const row = scoreRow(node, result);
  const title = flagged ? "Why it is suspect" : "How abnormal it is";
  return card(
    { title, hint: meaningOf("anomaly_score", result) },
    score != null && h("div.gauge", meter(score, flagged), h("small", "Anomaly score", from)),
    reasonList(node) || h("p.muted", "None of its values looks wrong."),
    facts([row("beta", precise), row("residual", number)]),
  );
}

export const reasonList = ({ reasons, flagged }) =>
  reasons?.length > 0 && h("ul.reasons", { class: flagged && "alarming" }, listItems(reasons));

function predictionCard(node, result) {
  if (!node.probabilities) return null;
  const [row, chip] = [scoreRow(node, result), (name) => classChip(name, result.classes)];
  return card(
    { title: "Prediction" },
    probabilityBars(node, result.classes),
    facts([
      row("risk", (risk) => meter(risk, node.alert)),
      ["Label", chip(node.label) ?? h("span.muted", "None")],
      row("label_suspicion", (value) => meter(value, looksMislabelled(node))),
      row("suggested_label", chip),
      row("sample_weight", precise),
    ]),
  );
}

/** Of two classes the risk says it all, and unlike these it allows for how labels were chosen. */
export function probabilityBars({ probabilities, risk }, classes) {
  if (risk != null && classes.length <= 2) return null;
  const likeliest = largestFirst(probabilities).slice(0, MOST_CLASSES);
  const bar = ([name, chance]) => [
    classTitle(name),
    chance,
    percent(chance),
    classColour(name, classes),
  ];
  return barList(likeliest.map(bar));
}
