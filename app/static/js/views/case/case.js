// One node as a case: a verdict, and all that a reviewer needs for it.

import { h } from "../../dom.js";
import { riskMarks } from "../../plots/node-marks.js";
import { featuresCard } from "../node/features.js";
import { loadNeighbourhood, neighbourhoodCard } from "../node/neighbourhood.js";
import { holding } from "./claims.js";
import { eventCard, historyCards } from "./events.js";
import { explanationCards } from "./reasons.js";
import { transactionsCard } from "./transactions.js";
import { undoNotice, verdictCard } from "./verdicts.js";

export async function caseCards(subject, node, onward) {
  const { job, result } = subject;
  const { reasons, links } = explanationCards(subject, node);
  const nearby = loadNeighbourhood(subject, node);
  const [held, verdict, subgraph, transactions, features] = await Promise.all([
    holding(subject, node),
    verdictCard(subject, node, onward),
    nearby,
    node.event === undefined ? transactionsCard(subject, node) : historyCards(subject, node),
    nearby.then((found) => featuresCard(subject, node, found)),
  ]);
  if (node.event === null) return [verdict, transactions, features];
  const drawing = () => neighbourhoodCard(subject, node, subgraph, riskMarks(subgraph, result));
  const evidence = node.event
    ? [eventCard(subject, node), reasons, features, transactions, links]
    : [h("div.columns.top", reasons, drawing()), links, transactions, features];
  return [undoNotice(job), held, verdict, evidence];
}
