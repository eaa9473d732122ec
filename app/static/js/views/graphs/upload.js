// The page for a new graph, or with `onto` for more data to a stored one.

import { get, isReadOnly, loadSchema } from "../../api/index.js";
import { READ_ONLY, emptyCard, named, pageHeader } from "../../components/index.js";
import { navigate } from "../../router.js";
import { path, to } from "../../urls.js";
import { nouns } from "../../vocabulary.js";
import { runAgain, submitJob } from "../jobs/parts.js";
import { Draft } from "./draft.js";
import { defaultKind } from "./profile.js";

let handedOver = [];

export function startUpload(files) {
  handedOver = files;
  navigate(to.upload());
}

export async function uploadView(page) {
  const { query, signal } = page;
  const [schema, parent, job] = await Promise.all([
    loadSchema(signal),
    query.has("onto") ? get(path`graphs/${query.get("onto")}`, signal) : null,
    query.has("job") ? get(path`jobs/${query.get("job")}`, signal) : null,
  ]);
  const header = (actions) =>
    pageHeader({
      trail: [
        ["Graphs", to.graphs()],
        ...(parent ? [[named(parent.name), to.graph(parent.id)]] : []),
      ],
      title: parent ? "Add data" : "New graph",
      actions,
    });
  if (isReadOnly()) return [header(), emptyCard("Nothing can be uploaded", READ_ONLY)];

  const open = (graph) => navigate(to.graph(graph.id));
  async function run(graph) {
    try {
      if (job) await runAgain(job, graph.id, signal);
      else await submitJob({ kind: defaultKind(graph.profile), graph_id: graph.id });
    } catch (error) {
      open(graph); // It is stored, and this page would only store it again.
      throw error;
    }
  }
  const verb = parent ? "Add" : "Store";
  const draft = new Draft(page, schema.upload, parent, () => [
    [`${verb} only`, open],
    [`${verb} and ${job ? "retrain" : `find suspect ${nouns.nodes}`}`, run, "primary"],
  ]);
  await draft.add(handedOver.splice(0));
  return [header(draft.actions), draft.content];
}
