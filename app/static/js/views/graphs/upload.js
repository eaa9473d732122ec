// The page for a new graph, or with `onto` for more data to a stored one.

import { get } from "../../api/http.js";
import { isReadOnly } from "../../api/key.js";
import { loadSchema } from "../../api/schema.js";
import { READ_ONLY } from "../../components/access.js";
import { card, pageHeader } from "../../components/layout.js";
import { named } from "../../components/marks.js";
import { empty } from "../../components/states.js";
import { navigate } from "../../router.js";
import { path, to } from "../../urls.js";
import { submitJob } from "../jobs/parts.js";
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
      trail: [["Graphs", to.graphs()], ...(parent ? [[named(parent.name), to.graph(parent.id)]] : [])],
      title: parent ? "Add data" : "New graph",
      actions,
    });
  if (isReadOnly()) return [header(), card({}, empty("Nothing can be uploaded", READ_ONLY))];

  const open = (graph) => navigate(to.graph(graph.id));
  async function run(graph) {
    try {
      const config = job ? await repeated(job, signal) : { kind: defaultKind(graph.profile) };
      await submitJob({ ...config, graph_id: graph.id }, ...(job ? ["loop", { before: job.id }] : []));
    } catch (error) {
      open(graph); // It is stored, and this page would only store it again.
      throw error;
    }
  }
  const verb = parent ? "Add" : "Store";
  const draft = new Draft(page, schema.upload, parent, [
    [`${verb} only`, open],
    [`${verb} and ${job ? "retrain" : "find suspect nodes"}`, run, "primary"],
  ]);
  draft.add(handedOver.splice(0));
  return [header(draft.actions), draft.content];
}

/** With all verdicts so far, and the same positive class even if a new job would choose another. */
async function repeated({ id, kind, status, config }, signal) {
  const trained = kind === "train" && status === "succeeded";
  const { positive_class } = trained ? await get(path`jobs/${id}/result`, signal) : config;
  return { ...config, positive_class, verdicts: null };
}
