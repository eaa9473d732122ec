// The bare address leads to the newest queue, where the day's work is, or else to the graphs.

import { find, get } from "../api/index.js";
import { redirect } from "../router.js";
import { path, to } from "../urls.js";
import { isActive } from "./jobs/parts.js";
import { isBaseline } from "./result/baseline.js";

const SEARCHED_JOBS = 20;

export async function homeView({ signal }) {
  const found = await get("jobs", signal, { limit: SEARCHED_JOBS });
  const items = found.items.filter((job) => !isBaseline(job));
  const done = items.find(({ kind, status }) => kind === "train" && status === "succeeded");
  const result = done && (await find(path`jobs/${done.id}/result`, signal));
  const coming = items.find((job) => isActive(job) && job.config.positive_class != null);
  const job = result?.positive_class != null ? done : coming;
  signal.throwIfAborted();
  redirect(job ? to.job(job.id) : to.graphs());
}
