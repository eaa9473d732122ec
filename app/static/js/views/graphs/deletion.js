// Deleting a graph, together with what needs it.

import { get, send } from "../../api/http.js";
import { ask, confirmDeletion } from "../../components/dialog.js";
import { named } from "../../components/marks.js";
import { h, present } from "../../dom.js";
import { count, moment, plural } from "../../format.js";
import { path, to } from "../../urls.js";
import { isActive, jobTitle, modelTitle } from "../jobs/parts.js";

const ALL = { limit: 10_000 };
const MOST_NAMED = 5;
const WAIT_SECONDS = 30;

/** Resolves to whether it was deleted. */
export async function deleteGraph(id, signal) {
  const [{ items: jobs }, { items }] = await Promise.all([
    get("jobs", signal, { graph_id: id, ...ALL }),
    get("models", signal, ALL),
  ]);
  const models = items.filter((model) => model.graph_id === id);
  const cascade = jobs.length + models.length > 0;
  const agreed = cascade
    ? await confirmCascade(jobs, models)
    : await confirmDeletion("graph", "No job or model needs it.");
  if (!agreed) return false;
  for (const job of jobs.filter(isActive)) {
    // A conflict means that it has ended meanwhile.
    await send("POST", path`jobs/${job.id}/cancel`).catch(
      (error) => error.status === 409 || Promise.reject(error),
    );
    await get(path`jobs/${job.id}`, signal, { wait: WAIT_SECONDS });
  }
  await send("DELETE", path`graphs/${id}?cascade=${cascade}`);
  return true;
}

function confirmCascade(jobs, models) {
  const amounts = present([
    jobs.length > 0 && plural(jobs.length, "job"),
    models.length > 0 && plural(models.length, "model"),
  ]).join(" and ");
  const active = jobs.filter(isActive).length;
  return ask(
    "Delete this graph, and what needs it?",
    `Delete it with ${amounts}`,
    [
      namedList(jobs, "Job", jobTitle, to.job),
      namedList(models, "Model", ({ name, config }) => name ?? modelTitle(config), to.model),
      active > 0 && h("p", `${plural(active, "unfinished job")} will be cancelled.`),
      h("p.muted", "This cannot be undone."),
    ],
    "danger",
  );
}

/** Those with a name come first, as they are the ones that somebody cares about. */
function namedList(things, kind, titleOf, addressOf) {
  const shown = things.toSorted((one, other) => !one.name - !other.name).slice(0, MOST_NAMED);
  const line = (thing) =>
    h(
      "li",
      `${kind} `,
      h("a", { href: addressOf(thing.id) }, named(titleOf(thing))),
      h("span.muted", `, ${moment(thing.created_at)}`),
    );
  const rest = things.length - shown.length;
  return (
    shown.length > 0 &&
    h("ul.sentences", shown.map(line), rest > 0 && h("li", `and ${count(rest)} more`))
  );
}
