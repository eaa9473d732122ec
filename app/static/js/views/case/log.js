// The log of verdicts and notes: who decided what, the newest first.

import { download, get } from "../../api/index.js";
import {
  button, card, classChip, createdAt, named, paged, sentences, table,
} from "../../components/index.js";
import { h } from "../../dom.js";
import { words } from "../../format.js";
import { rewriteAddress } from "../../router.js";
import { path, to } from "../../urls.js";
import { idTitle, nouns } from "../../vocabulary.js";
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
    createdAt("When"),
    {
      title: words(nouns.node),
      cell: ({ id }) => h("a", { href: to.node(job.id, id) }, named(idTitle(id))),
    },
    { title: "Verdict", cell: (entry) => decisionOf(entry, result.classes) },
    { title: "By", cell: ({ by }) => by && named(by) },
    sentences("Note", ({ note }) => note && h("bdi", note)),
  ];
  const list = await paged(
    page,
    (query, signal) => loadLog(job.graph_id, signal, query),
    (entries) => table("Verdicts", columns, entries),
    { noun: "entry", limit: PAGE, search: page.query.get("search") },
  );
  function onSearch(search) {
    rewriteAddress(to.job(job.id, "verdicts", { search }));
    list.change({ search });
  }
  const aside = h(
    "div.row.filters",
    searchField(page, "Search the log", list.query().search, onSearch),
    button("Save as CSV", () => saveVerdicts(job.graph_id, list.query().search)),
  );
  const hint = "With those given on earlier versions. Search by id, verdict, name or note.";
  return card({ title: "Verdicts", hint, aside }, list.element);
}
