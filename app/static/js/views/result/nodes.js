// A table of nodes. The service sorts, filters and pages it; the address remembers how.

import { card, named, paged, table } from "../../components/index.js";
import { h } from "../../dom.js";
import { count } from "../../format.js";
import { rewriteAddress } from "../../router.js";
import { to } from "../../urls.js";
import { idTitle, nouns } from "../../vocabulary.js";
import { exportMenu, filters } from "./filters.js";
import { LISTS, PAGE, listAddress, listOptions, listQuery } from "./lists.js";
import { nodeColumns } from "./node-columns.js";

export const nodesTab = (tab) => async (subject) => (await nodeList(subject, tab)).element;

/**
 * `onRows(table, query, signal)` may add what is slow to rows that are already shown. `start`
 * overrides options of the address.
 */
export async function nodeList(subject, tab, onRows, start) {
  const { page, job, result, ask } = subject;
  const { title, fields, look, ...spec } = LISTS[tab];
  const optionsOf = (query) => ({ ...query, limit: null });

  function load(query, signal) {
    rewriteAddress(listAddress(job, tab, optionsOf(query)));
    return ask("nodes", listQuery(tab, query), signal);
  }
  function draw(nodes, { query, signal, sorting }) {
    const offset = Number(query.cursor ?? 0);
    const linkTo = ({ id }, index) =>
      to.node(job.id, id, { ...optionsOf(query), list: tab, cursor: offset + index });
    const rank = (_, index) => count(offset + index + 1);
    const columns = [
      { title: "#", look: "shrink faint number rank", cell: rank },
      ...nodeColumns(subject, fields, nodes, linkTo),
    ];
    const asked = listQuery(tab, query);
    const settings = { sorting: { ...sorting, by: asked.sort }, look, keyOf: ({ id }) => id };
    const drawn = table(title, columns, nodes, settings);
    onRows?.(drawn, asked, signal);
    return drawn;
  }

  const first = { ...listOptions(page.query), ...start };
  const wording = { noun: nouns.node, nothing: `No ${nouns.node} matches` };
  const list = await paged(page, load, draw, { ...first, ...wording, limit: PAGE });
  const options = () => optionsOf(list.query());
  const controls = h(
    "div.row.filters",
    filters(subject, spec.filters, first, list.change),
    exportMenu(job, ["Export this list", "As"], () => listQuery(tab, options())),
  );
  const only = first.neighbours_of ?? first.entity;
  const showAll = h("a", { href: listAddress(job, tab) }, "Show all");
  const hint =
    only == null ? spec.hint(result) : ["Only those tied to ", named(idTitle(only)), ". ", showAll];
  const element = card({}, h("div.row.spread", h("p.muted", hint), controls), list.element);
  return { element, change: list.change, options };
}
