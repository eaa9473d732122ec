// One node: why it stands out, what the model makes of it, and what surrounds it.

import { ApiError, find, get } from "../../api/http.js";
import { resultOf } from "../../api/lookups.js";
import { linkButton } from "../../components/buttons.js";
import { icon } from "../../components/icons.js";
import { card, columns, pageHeader } from "../../components/layout.js";
import { badge, named } from "../../components/marks.js";
import { table } from "../../components/table.js";
import { h } from "../../dom.js";
import { count, plural } from "../../format.js";
import { path, to } from "../../urls.js";
import { jobTitle } from "../jobs/parts.js";
import { fieldsFor, nodeColumns } from "../result/node-columns.js";
import { PAGE, listOptions, listQuery, listTitle } from "../result/nodes.js";
import { featuresCard } from "./features.js";
import { neighbourhood } from "./neighbourhood.js";
import { predictionCard, reasonsCard } from "./verdict.js";

const DRAWN = 40;
const SPLITS = { train: "Training node", val: "Validation node", test: "Test node" };

export async function nodeView({ params, query, signal }) {
  const id = query.get("id") ?? "";
  const nodes = (options) => get(path`jobs/${params.id}/nodes`, signal, options);
  const [job, found] = await Promise.all([get(path`jobs/${params.id}`, signal), nodes({ id })]);
  const [node] = found.items;
  if (!node)
    throw new ApiError(404, "not_found", `This job's graph has no node with the id “${id}”.`);
  const [result, { items: neighbours }, place, model] = await Promise.all([
    resultOf(job, signal),
    nodes({ neighbours_of: id, sort: "-anomaly_score", limit: DRAWN }),
    placeInList(job, query, nodes),
    job.kind === "train" && job.model_id && find(path`models/${job.model_id}`, signal),
  ]);
  const linkTo = (other) => to.node(job.id, other.id);
  return [
    pageHeader({
      trail: [
        ["Jobs", to.jobs()],
        [named(jobTitle(job)), to.job(job.id)],
        ...(place ? [place.crumb] : []),
      ],
      title: [h("span.muted", "Node "), named(node.id)],
      badges: [
        node.flagged && badge("Flagged", "bad"),
        node.guarded && badge("Guarded", "warn", "Its features were kept out of propagation"),
      ],
      facts: [SPLITS[node.split], plural(node.degree, "neighbour")],
      actions: [model && linkButton("What if…", to.model(model.id, { node: id })), place?.steps],
    }),
    columns(
      h(
        "div.stack",
        reasonsCard(node, result.anomalies?.threshold),
        predictionCard(node, result.classes),
      ),
      neighbourhood(node, neighbours, result, linkTo),
    ),
    await featuresCard(job.graph_id, node, neighbours, signal),
    neighbours.length > 0 && neighbourTable(job, node, neighbours, result, linkTo),
  ];
}

/** If the node was opened from a list: the way back to it, and to the nodes before and after. */
async function placeInList(job, query, nodes) {
  const [tab, options] = [query.get("list"), listOptions(query)];
  if (!listTitle(tab)) return null;
  const place = Number(options.cursor ?? 0);
  const first = Math.max(place - 1, 0);
  const { items, total } = await nodes({ ...listQuery(tab, options), cursor: first, limit: 3 });
  function step(cursor, side, label, key) {
    const other = items[cursor - first];
    const href = other && to.node(job.id, other.id, { ...options, list: tab, cursor });
    const names = {
      "aria-label": label,
      title: `${label} (${key})`,
      "aria-keyshortcuts": other && key,
    };
    return h(
      "a.button.square",
      { href, role: "link", "aria-disabled": !other && "true", ...names },
      icon(side),
    );
  }
  return {
    crumb: [
      listTitle(tab),
      to.job(job.id, tab, { ...options, cursor: place - (place % PAGE) || null }),
    ],
    steps: h(
      "div.row",
      step(place - 1, "left", "Previous node", "k"),
      h("span.muted.number", `${count(place + 1)} of ${count(total)}`),
      step(place + 1, "right", "Next node", "j"),
    ),
  };
}

function neighbourTable(job, node, neighbours, result, linkTo) {
  const why = neighbours.some(({ reasons }) => reasons?.length) ? ["reasons"] : [];
  const fields = fieldsFor(result, [
    "id",
    "anomaly_score",
    ...why,
    "label",
    "prediction",
    "degree",
  ]);
  const partial = node.degree > neighbours.length;
  const hint = partial
    ? `The ${neighbours.length} most suspect of ${count(node.degree)}.`
    : "The most suspect come first.";
  const aside =
    partial &&
    linkButton("List them all", to.job(job.id, "suspects", { neighbours_of: node.id }), "small");
  return card(
    { title: "Neighbours", hint, aside },
    table("Neighbours", nodeColumns(result.classes, linkTo)(fields), neighbours, {
      look: "linked stacking",
    }),
  );
}
