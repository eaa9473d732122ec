// Deleting a graph, together with what needs it.

import { get, send } from "../../api/index.js";
import { ask, button, confirmDeletion, named } from "../../components/index.js";
import { h, present } from "../../dom.js";
import { count, moment, plural } from "../../format.js";
import { path, to } from "../../urls.js";
import { saveVerdicts } from "../case/log.js";
import { isActive, jobTitle, modelName } from "../jobs/parts.js";

const ALL = { limit: 10_000 };
const MOST_NAMED = 5;
const WAIT_SECONDS = 30;

/** Resolves to whether it was deleted. */
export async function deleteGraph({ id, name, version }, signal) {
  const [{ items: jobs }, { items }, { total: verdicts }] = await Promise.all([
    get("jobs", signal, { graph_id: id, ...ALL }),
    get("models", signal, ALL),
    get(path`graphs/${id}/verdicts`, signal, { limit: 1 }),
  ]);
  const models = items.filter((model) => model.graph_id === id);
  const cascade = jobs.length + models.length + verdicts > 0;
  const force = models.some(({ name }) => name != null);
  const what = version > 1 ? `version ${version} of “${name}”` : `“${name}”`;
  const agreed = cascade
    ? await confirmCascade(id, what, jobs, models, verdicts)
    : await confirmDeletion(what, "It has no job, model or verdict.");
  if (!agreed) return false;
  for (const job of jobs.filter(isActive)) {
    // A conflict means that it has ended meanwhile.
    await send("POST", path`jobs/${job.id}/cancel`).catch(
      (error) => error.status === 409 || Promise.reject(error),
    );
    await get(path`jobs/${job.id}`, signal, { wait: WAIT_SECONDS });
  }
  await send("DELETE", path`graphs/${id}?cascade=${cascade}&force=${force}`);
  return true;
}

function confirmCascade(id, what, jobs, models, verdicts) {
  const amounts = present([
    jobs.length > 0 && plural(jobs.length, "job"),
    models.length > 0 && plural(models.length, "model"),
    verdicts > 0 && plural(verdicts, "verdict"),
  ]);
  const active = jobs.filter(isActive).length;
  return ask(
    `Delete ${what}, and what needs it?`,
    `Delete it with ${new Intl.ListFormat("en-GB").format(amounts)}`,
    [
      namedList(jobs, "Job", jobTitle, to.job),
      namedList(models, "Model", modelName, to.model),
      active > 0 && h("p", `${plural(active, "unfinished job")} will be cancelled.`),
      models.some(({ name }) => name != null) && h("p", "Requests that name its models will fail."),
      verdicts > 0 && [
        h("p", "Its verdicts are destroyed, except those that another version of it shares."),
        h("div.row", button("Save the verdicts as CSV", () => saveVerdicts(id))),
      ],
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
