import { get, send } from "../../api/http.js";
import { watch } from "../../api/poll.js";
import { button, linkButton } from "../../components/buttons.js";
import { confirmDeletion } from "../../components/dialog.js";
import { card, columns, pageHeader } from "../../components/layout.js";
import { named } from "../../components/marks.js";
import { warnings } from "../../components/states.js";
import { h, refresh } from "../../dom.js";
import { count, moment } from "../../format.js";
import { navigate } from "../../router.js";
import { path, to } from "../../urls.js";
import { jobsTable, submitJob } from "../jobs/parts.js";
import { classesCard, columnsCard, defaultKind, degreesCard, profileStats } from "./profile.js";

const RECENT_JOBS = 5;

export async function graphView(page) {
  const {
    id,
    name,
    created_at: time,
    profile,
    warnings: repairs,
  } = await get(path`graphs/${page.params.id}`, page.signal);
  const jobs = h("div.contents");
  await watch(page, "jobs", { graph_id: id, limit: RECENT_JOBS }, ({ items, total }) => {
    const aside =
      total > items.length && linkButton(`All ${count(total)}`, to.jobs({ graph_id: id }), "small");
    refresh(jobs, total > 0 && card({ title: "Jobs on this graph", aside }, jobsTable(items)));
  });
  async function remove() {
    if (!(await confirmDeletion("graph", "Its jobs and models must be deleted first."))) return;
    await send("DELETE", path`graphs/${id}`);
    navigate(to.graphs());
  }
  return [
    pageHeader({
      trail: [["Graphs", to.graphs()]],
      title: named(name),
      facts: [moment(time), id],
      actions: [
        button("Delete", remove, "quiet"),
        linkButton("Custom job", to.newJob({ graph: id })),
        button(
          "Find suspect nodes",
          () => submitJob({ graph_id: id, kind: defaultKind(profile) }),
          "primary",
        ),
      ],
    }),
    profileStats(profile),
    warnings(repairs),
    jobs,
    columns(classesCard(profile), degreesCard(profile)),
    columnsCard(profile),
  ];
}
