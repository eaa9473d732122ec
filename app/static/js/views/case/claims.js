// Which case each reviewer has open, so that two do not work on one.

import { isReadOnly, pause, send } from "../../api/index.js";
import { named, notice } from "../../components/index.js";
import { fill, h } from "../../dom.js";
import { recall, remember } from "../../storage.js";
import { path } from "../../urls.js";

const RENEWAL_MS = 20_000;
const session = recall("sessionStorage", "session") ?? Math.random().toString(36).slice(2);
remember("sessionStorage", "session", session);

export const reviewerName = () => recall("localStorage", "reviewer");

/** Takes the first of `ids` that is free. Resolves to its `id`, and a Map of the others' cases. */
export async function claim(job, ids) {
  const alone = { id: ids[0], others: {} };
  const asked = { session, ids, by: reviewerName() };
  // A claim only advises, so review goes on without one.
  const { id, others } = isReadOnly()
    ? alone
    : await send("POST", path`graphs/${job.graph_id}/claims`, asked).catch(() => alone);
  return { id, others: new Map(Object.entries(others)) };
}

/** Holds the case while it is shown. The element says so if a colleague was there first. */
export async function holding({ page, job }, { id }) {
  const element = h("div.contents");
  async function renew() {
    const { others } = await claim(job, [id]);
    const who = named(others.get(id) ?? "A colleague");
    fill(element, others.has(id) && notice("warn", [who, " has this case open"]));
  }
  async function keep() {
    for (;;) await pause(RENEWAL_MS, page.signal).then(renew);
  }
  await renew();
  keep().catch(page.fail);
  return element;
}
