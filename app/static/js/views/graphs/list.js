// Where files are dropped, and the stored graphs.

import { get, send } from "../../api/index.js";
import {
  badge, button, card, createdAt, numeric, pageHeader, pageLimit, rowLink, showMore, table,
  twoLines, writing,
} from "../../components/index.js";
import { h } from "../../dom.js";
import { count, moment } from "../../format.js";
import { to } from "../../urls.js";
import { sizeOf } from "../../vocabulary.js";
import { submitJob } from "../jobs/parts.js";
import { dropZone } from "./drop-zone.js";
import { startUpload } from "./upload.js";

const STEPS = [
  [
    "Upload",
    "One table of payments will do. You see how each column was read, and can correct it.",
  ],
  [
    "Run",
    "One click learns what sets the known cases apart. Without any, it looks for abnormal values.",
  ],
  [
    "Review",
    "The rest are ranked by risk, with reasons in words. Your verdicts teach the next model.",
  ],
];

export async function graphsView(page) {
  const found = await get("graphs", page.signal, { limit: pageLimit(page) });
  if (!found.total) return welcome();
  const newest = found.items.filter(({ id }) => !found.items.some((one) => one.parent_id === id));
  const columns = [
    { title: "Graph", cell: ({ id, name }) => twoLines(rowLink(to.graph(id), name), id) },
    { title: "Versions", cell: (graph) => versionLinks(graph, found.items) },
    { title: "Holds", cell: ({ profile }) => sizeOf(profile) },
    numeric("Labelled", ({ profile }) => count(profile.labelled)),
    createdAt("Uploaded"),
  ];
  return [
    pageHeader({ title: "Graphs", actions: example("quiet") }),
    dropZone(startUpload, "slim"),
    card({}, table("Graphs", columns, newest), showMore(found, (limit) => to.graphs({ limit }))),
  ];
}

/** The newest version, then those that it extends. */
function versionLinks(graph, all) {
  const line = [];
  for (let one = graph; one; one = all.find(({ id }) => id === one.parent_id)) line.push(one);
  if (graph.version === 1) return null;
  const earlier = ({ id, version, created_at: time }) =>
    h(
      "a",
      { href: to.graph(id), title: moment(time), "aria-label": `Version ${version}` },
      version,
    );
  return h("div.row.tight", badge(`${graph.version}, newest`, "good"), line.slice(1).map(earlier));
}

const example = (look) => writing(button("Try the example graph", addExample, look));

async function addExample() {
  const { id } = await send("POST", "graphs/example");
  await submitJob({ graph_id: id, positive_class: "mule" });
}

const welcome = () =>
  h(
    "div.welcome",
    h("h1", "Find the suspect payments or accounts"),
    h(
      "p.muted",
      "And see why they stand out, even when the labels are biased and some features are wrong.",
    ),
    dropZone(startUpload),
    h("div.row", h("span.muted", "No files at hand?"), example()),
    h("ol.steps", STEPS.map(([title, text]) => h("li", h("strong", title), h("p.muted", text)))),
  );
