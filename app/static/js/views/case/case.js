// One node as a case: a verdict, and all that a reviewer needs for it.

import { linkButton } from "../../components/buttons.js";
import { card, columns } from "../../components/layout.js";
import { empty } from "../../components/states.js";
import { present } from "../../dom.js";
import { count } from "../../format.js";
import { network, riskMarks } from "../../plots/network.js";
import { to } from "../../urls.js";
import { featuresCard } from "../node/features.js";
import { holding } from "./claims.js";
import { amountOf } from "./edges.js";
import { eventCard, historyCards } from "./events.js";
import { explanationCards } from "./reasons.js";
import { transactionsCard } from "./transactions.js";
import { undoNotice, verdictCard } from "./verdicts.js";

const DRAWN = 24;

export async function caseCards(subject, node, onward) {
  const { page, job, ask } = subject;
  const { reasons, links } = explanationCards(subject, node);
  const nearby = ask("subgraph", { id: node.id, limit: DRAWN + 1 });
  const neighbours = ({ nodes }) =>
    node.event === undefined ? nodes.filter(({ id }) => id !== node.id) : [];
  const [held, verdict, subgraph, transactions, features] = await Promise.all([
    holding(subject, node),
    verdictCard(subject, node, onward),
    nearby,
    node.event === undefined ? transactionsCard(subject, node) : historyCards(subject, node),
    nearby.then((found) => featuresCard(job.graph_id, node, neighbours(found), page.signal)),
  ]);
  if (node.event === null) return [transactions, features];
  return [
    undoNotice(job),
    held,
    verdict,
    node.event
      ? [eventCard(subject, node), columns(reasons, features), transactions, links]
      : [columns(reasons, neighbourhoodCard(subject, node, subgraph)), links, transactions, features],
  ];
}

function neighbourhoodCard({ job, result, graph }, node, subgraph) {
  const title = "Neighbourhood";
  const drawn = subgraph.nodes.length - 1;
  if (!drawn) return card({ title }, empty("This node has no neighbours"));
  const amount = amountOf(subgraph.edges, graph);
  const hint = present([
    drawn < node.degree && `The ${drawn} riskiest of ${count(node.degree)} neighbours.`,
    arrowsHint(subgraph, amount),
  ]).join(" ");
  const aside =
    drawn < node.degree &&
    linkButton(
      "List all",
      to.job(job.id, "nodes", { neighbours_of: node.id, sort: "-risk" }),
      "small",
    );
  return card(
    { title, hint, aside },
    network("Drawing of the neighbourhood", subgraph, {
      centre: node.id,
      amount,
      marks: riskMarks(subgraph, result.positive_class),
      linkTo: ({ id }) => to.node(job.id, id),
    }),
  );
}

export const arrowsHint = ({ directed, warnings }, amount) =>
  present([
    directed && "Arrows point from source to target.",
    amount != null && `Figures are sums of ${amount.name}.`,
    warnings.some(({ code }) => code === "edges_cut") && "They cover only each pair's last rows.",
  ]).join(" ");
