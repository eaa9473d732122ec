// A node drawn among the neighbours that are most suspect.

import { card, empty, linkButton } from "../../components/index.js";
import { present } from "../../dom.js";
import { count } from "../../format.js";
import { network } from "../../plots/network.js";
import { to } from "../../urls.js";
import { nouns } from "../../vocabulary.js";
import { amountOf } from "../case/edges.js";

const DRAWN = 24;

export const loadNeighbourhood = ({ ask }, { id }) => ask("subgraph", { id, limit: DRAWN + 1 });

/** `side` is the side of a neighbour's page that a click opens. */
export function neighbourhoodCard({ job, graph }, node, subgraph, marks, side) {
  const [title, drawn] = ["Neighbourhood", subgraph.nodes.length - 1];
  if (!drawn) return card({ title }, empty(`This ${nouns.node} has no neighbours`));
  const amount = amountOf(subgraph.edges, graph);
  const isCut = drawn < node.degree;
  const hint = [
    isCut && `The ${drawn} most suspect of ${count(node.degree)} neighbours. `,
    marks.hint,
    arrowsHint(subgraph, amount),
  ];
  const all = to.job(job.id, "nodes", { neighbours_of: node.id, sort: marks.sort });
  const linkTo = ({ id }) => to.node(job.id, id, { side });
  return card(
    { title, hint, aside: isCut && linkButton("List all", all, "small") },
    network("Drawing of the neighbourhood", subgraph, { centre: node.id, amount, marks, linkTo }),
  );
}

export const arrowsHint = ({ directed, warnings }, amount) =>
  present([
    directed && "Arrows point from sender to receiver.",
    amount != null && `Figures are sums of ${amount.name}.`,
    warnings.some(({ code }) => code === "edges_cut") && "They cover only each pair's last rows.",
  ]).join(" ");
