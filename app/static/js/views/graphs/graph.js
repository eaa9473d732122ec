import { forgetGraph, get, latestVersion, namesOfGraphs, send, watch } from "../../api/index.js";
import {
  ask, badge, button, card, columns, labelled, linkButton, named, pageHeader, warnings, writing,
} from "../../components/index.js";
import { h, refresh } from "../../dom.js";
import { count, moment } from "../../format.js";
import { navigate, reload } from "../../router.js";
import { path, to, withQuery } from "../../urls.js";
import { nouns, speakOf } from "../../vocabulary.js";
import { saveVerdicts } from "../case/log.js";
import { jobsTable, submitJob } from "../jobs/parts.js";
import { deleteGraph } from "./deletion.js";
import {
  classesCard, columnsCard, defaultKind, degreesCard, edgesCard, profileStats,
} from "./profile.js";
import { sampleCards } from "./sample.js";

const RECENT_JOBS = 5;
const SAMPLE = { limit: 5 };

export async function graphView(page) {
  const route = path`graphs/${page.params.id}`;
  const graph = await get(route, page.signal);
  const { id, profile, parent_id: parentId } = graph;
  speakOf(profile);
  const jobs = h("div.contents");
  // A graph whose files are damaged must keep its page, from which it is deleted.
  const rowsOf = (part) =>
    get(`${route}/${part}`, page.signal, SAMPLE).then(({ items }) => items, () => []);
  const [nodes, edges, log, latest, graphName] = await Promise.all([
    rowsOf("nodes"),
    rowsOf("edges"),
    get(`${route}/verdicts`, page.signal, { limit: 1 }),
    latestVersion(graph, page.signal),
    namesOfGraphs([parentId], page.signal),
    watch(page, "jobs", { graph_id: id, limit: RECENT_JOBS }, ({ items, total }) => {
      const all = linkButton(`All ${count(total)}`, to.jobs({ graph_id: id }), "small");
      const aside = total > items.length && all;
      refresh(jobs, total > 0 && card({ title: "Jobs on this graph", aside }, jobsTable(items)));
    }),
  ]);
  const parent = parentId && h("a", { href: to.graph(parentId) }, named(graphName(parentId)));
  return [
    pageHeader({
      trail: [["Graphs", to.graphs()]],
      title: named(graph.name),
      badges:
        latest === graph
          ? graph.version > 1 && badge("Newest", "good")
          : linkButton(`Go to version ${latest.version}, the newest`, to.graph(latest.id), "small"),
      facts: [
        graph.version > 1 && `Version ${graph.version}`,
        parent && h("span", "Extends ", parent),
        moment(graph.created_at),
        id,
      ],
      actions: [
        log.total > 0 && button("Save verdicts", () => saveVerdicts(id), "quiet"),
        actions(graph, page.signal).map(writing),
      ],
    }),
    profileStats(profile),
    warnings(graph.warnings),
    jobs,
    columns(classesCard(profile), edgesCard(profile)),
    sampleCards({ nodes, edges }, profile),
    !profile.events && degreesCard(profile),
    columnsCard(profile),
  ];
}

function actions(graph, signal) {
  const { id, name, profile } = graph;
  async function rename() {
    const input = h("input", { value: name, maxlength: 200, required: true, pattern: ".*\\S.*" });
    if (!(await ask("Rename this graph", "Save", labelled("Name", input)))) return;
    await send("PATCH", path`graphs/${id}`, { name: input.value.trim() });
    forgetGraph(id);
    await reload();
  }
  const run = () => submitJob({ graph_id: id, kind: defaultKind(profile) });
  return [
    button(
      "Delete",
      async () => (await deleteGraph(graph, signal)) && navigate(to.graphs()),
      "quiet",
    ),
    button("Rename", rename),
    linkButton("Add data", withQuery(to.upload(), { onto: id })),
    linkButton("Custom job", to.newJob({ graph: id })),
    button(`Find suspect ${nouns.nodes}`, run, "primary"),
  ];
}
