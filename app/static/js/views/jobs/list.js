import { namesOfGraphs, watch } from "../../api/index.js";
import {
  button, card, empty, linkButton, pageHeader, pageLimit, showMore, tabs, writing,
} from "../../components/index.js";
import { h, refresh } from "../../dom.js";
import { plural, words } from "../../format.js";
import { navigate } from "../../router.js";
import { to } from "../../urls.js";
import { jobsTable } from "./parts.js";

const STATUSES = [null, "queued", "running", "succeeded", "failed", "cancelled"];
const WORKERS_INTERVAL_MS = 5000;

export async function jobsView(page) {
  const [status, graphId] = [page.query.get("status"), page.query.get("graph_id")];
  const wanted = { status, graph_id: graphId };
  const [list, workers] = [h("div"), h("span")];
  const { pick, compare } = picker();

  async function showJobs(found) {
    const graphName = await namesOfGraphs(found.items.map((job) => job.graph_id), page.signal);
    refresh(
      list,
      found.total ? jobsTable(found.items, { graphName, pick }) : noJobs(status),
      showMore(found, (limit) => to.jobs({ ...wanted, limit })),
    );
  }
  const showWorkers = (found) => refresh(workers, workerSummary(found));
  await Promise.all([
    watch(page, "jobs", { ...wanted, limit: pageLimit(page) }, showJobs),
    watch(page, "workers", {}, showWorkers, WORKERS_INTERVAL_MS),
  ]);
  const filters = STATUSES.map((one) => [
    words(one ?? "all"),
    to.jobs({ ...wanted, status: one }),
    one === status,
  ]);
  return [
    pageHeader({
      title: graphId ? "Jobs on one graph" : "Jobs",
      facts: [workers],
      actions: writing(linkButton("New job", to.newJob(), "primary")),
    }),
    card({}, h("div.row.spread", tabs("Status", filters, "pills"), compare), list),
  ];
}

function picker() {
  const picked = new Set();
  const compare = button("Compare", () => navigate(to.compare([...picked])));
  Object.assign(compare, { disabled: true, title: "Tick two or more finished jobs" });
  function pick(job) {
    if (job.status !== "succeeded" || job.kind === "experiment") return false;
    const onchange = ({ target }) => {
      picked[target.checked ? "add" : "delete"](job.id);
      compare.disabled = picked.size < 2;
    };
    const box = h("input", { type: "checkbox", "aria-label": `Compare ${job.id}`, onchange });
    return Object.assign(box, { checked: picked.has(job.id) });
  }
  return { pick, compare };
}

const noJobs = (status) =>
  status
    ? empty(`No job is ${status}`)
    : empty(
        "No jobs yet",
        "A job ranks the payments or accounts of a graph.",
        linkButton("Choose a graph", to.graphs()),
      );

function workerSummary({ items, total }) {
  if (!total) return "No worker is running";
  const devices = [...new Set(items.map((worker) => worker.device))].join(", ");
  const busy = items.filter((worker) => worker.job_id).length;
  return `${plural(total, "worker")} on ${devices}, ${busy} busy`;
}
