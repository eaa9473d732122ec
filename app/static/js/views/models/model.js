import { download, get, namesOfGraphs, send } from "../../api/index.js";
import {
  ask, button, card, columns, confirmDeletion, labelled, linkButton, menu, named, pageHeader,
  writing,
} from "../../components/index.js";
import { h } from "../../dom.js";
import { moment } from "../../format.js";
import { navigate, reload } from "../../router.js";
import { path, to } from "../../urls.js";
import { graphLink, modelName } from "../jobs/parts.js";
import { settingsCard } from "../jobs/settings.js";
import { metricsTable } from "../result/quality.js";
import { streamStarter } from "../streams/list.js";
import { whatIf } from "./what-if.js";

export async function modelView(page) {
  const model = await get(path`models/${page.params.id}`, page.signal);
  const graphId = model.graph_id;
  const graphName = await namesOfGraphs([graphId], page.signal);
  return [
    pageHeader({
      trail: [["Models", to.models()]],
      title: named(modelName(model)),
      facts: [
        graphId && h("span", "Trained on ", graphLink(graphId, graphName(graphId))),
        model.job_id && h("a", { href: to.job(model.job_id) }, "Its job"),

        moment(model.created_at),
        model.id,
      ],
      actions: [actions(model), graphId && streamStarter(model)],
    }),
    await whatIf(page, model),
    columns(
      model.metrics?.test &&
        card({ title: "Quality in the test" }, metricsTable(model.metrics.test)),
      settingsCard(model.config),
    ),
  ];
}

function actions({ id, name, graph_id: graphId }) {
  const route = path`models/${id}`;
  async function remove() {
    const callers = ["Requests that name it", name != null && [" as ", named(name)], " will fail."];
    if (!(await confirmDeletion("this model", [callers, " Its job's result stays."]))) return;
    await send("DELETE", `${route}?force=${name != null}`);
    navigate(to.models());
  }
  async function rename() {
    const input = h("input", { value: name, maxlength: 200, autofocus: true });
    const help =
      "The API accepts it in place of the id. If another model has this name, it loses it.";
    if (!(await ask("Name this model", "Save", labelled("Name", input, help)))) return;
    await send("PATCH", route, { name: input.value.trim() || null });
    await reload();
  }
  const save = (whole) => () => download(`${route}/download`, { include_graph: whole });
  const withGraph = graphId ? [["With its training graph", save(true)]] : [];
  return [
    writing(button("Delete", remove, "quiet")),
    writing(button("Rename", rename)),
    menu("Download", [...withGraph, ["The model alone", save(false)]]),
    writing(linkButton("Score a graph", to.newJob({ model: id }), "primary")),
  ];
}
