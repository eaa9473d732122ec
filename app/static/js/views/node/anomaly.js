// Why a node's values stand out, what the model makes of it, and what surrounds it.

import { linkButton } from "../../components/buttons.js";
import { card, columns } from "../../components/layout.js";
import { table } from "../../components/table.js";
import { h } from "../../dom.js";
import { count } from "../../format.js";
import { to } from "../../urls.js";
import { nodeColumns } from "../result/node-columns.js";
import { featuresCard } from "./features.js";
import { neighbourhood } from "./neighbourhood.js";
import { predictionCard, reasonsCard } from "./verdict.js";

const DRAWN = 40;

export async function anomalyCards(subject, node) {
  const { page, job, result, ask } = subject;
  const query = { neighbours_of: node.id, sort: "-anomaly_score", limit: DRAWN };
  const { items: neighbours } = await ask("nodes", query);
  const linkTo = (other) => to.node(job.id, other.id, { side: "anomaly" });
  return [
    columns(
      h("div.stack", reasonsCard(node, result), predictionCard(node, result)),
      neighbourhood(node, neighbours, result, linkTo),
    ),
    await featuresCard(job.graph_id, node, neighbours, page.signal),
    neighbours.length > 0 && neighbourTable(subject, node, neighbours, linkTo),
  ];
}

function neighbourTable(subject, node, neighbours, linkTo) {
  const why = neighbours.some(({ reasons }) => reasons?.length) ? ["reasons"] : [];
  const fields = ["id", "anomaly_score", ...why, "label", "prediction", "degree"];
  const partial = node.degree > neighbours.length;
  const hint = partial
    ? `The ${neighbours.length} most suspect of ${count(node.degree)}.`
    : "The most suspect come first.";
  const all = to.job(subject.job.id, "suspects", { neighbours_of: node.id });
  return card(
    { title: "Neighbours", hint, aside: partial && linkButton("List them all", all, "small") },
    table("Neighbours", nodeColumns(subject, fields, neighbours, linkTo), neighbours, {
      look: "linked stacking",
    }),
  );
}
