// The log of verdicts and notes: who decided what, the newest first.

import { download } from "../../api/files.js";
import { get } from "../../api/http.js";
import { button } from "../../components/buttons.js";
import { card } from "../../components/layout.js";
import { classChip, named } from "../../components/marks.js";
import { paged } from "../../components/paged.js";
import { table } from "../../components/table.js";
import { h } from "../../dom.js";
import { moment, words } from "../../format.js";
import { rewriteAddress } from "../../router.js";
import { path, to } from "../../urls.js";
import { nouns } from "../../vocabulary.js";
import { searchField } from "../result/filters.js";
import { PAGE } from "../result/lists.js";

export const saveVerdicts = (graphId, search) =>
  download(path`graphs/${graphId}/verdicts`, { format: "csv", search });

export const loadLog = (graphId, signal, query) =>
  get(path`graphs/${graphId}/verdicts`, signal, { sort: "-created_at", ...query });

export const decisionOf = ({ label, note_only: isNote }, classes) =>
  isNote ? h("span", "Note") : (classChip(label, classes) ?? h("span", "Withdrawn"));

export async function logCard({ page, job, result }) {
  const columns = [
    { title: "When", look: "muted", cell: (entry) => moment(entry.created_at) },
    { title: words(nouns.node), cell: ({ id }) => h("a", { href: to.node(job.id, id) }, named(id)) },
    { title: "Verdict", cell: (entry) => decisionOf(entry, result.classes) },
    { title: "By", cell: ({ by }) => by && named(by) },
    { title: "Note", look: "text", cell: ({ note }) => note && h("bdi", note) },
  ];
  const list = await paged(
    (query) => loadLog(job.graph_id, page.signal, query),
    (entries) => table("Verdicts", columns, entries),
    { noun: "entry", limit: PAGE, search: page.query.get("search") },
  );
  function onSearch(search) {
    rewriteAddress(to.job(job.id, "verdicts", { search }));
    list.change({ search }).catch(page.fail);
  }
  const aside = h(
    "div.row.filters",
    searchField(page, "Search the log", list.query().search, onSearch),
    button("Save as CSV", () => saveVerdicts(job.graph_id, list.query().search)),
  );
  const hint = "With those given on earlier versions. Search by id, verdict, name or note.";
  return card({ title: "Verdicts", hint, aside }, list.element);
}
