// A table of nodes. The service sorts, filters and pages it; the address remembers how.

import { get } from "../../api/http.js";
import { card } from "../../components/layout.js";
import { named } from "../../components/marks.js";
import { empty, errorNotice } from "../../components/states.js";
import { table } from "../../components/table.js";
import { fill, h, keepingFocus } from "../../dom.js";
import { count } from "../../format.js";
import { rewriteAddress } from "../../router.js";
import { path, to } from "../../urls.js";
import { nouns } from "../../vocabulary.js";
import { exportMenu, filters } from "./filters.js";
import { LISTS, PAGE, listAddress, listOptions, listQuery } from "./lists.js";
import { nodeColumns } from "./node-columns.js";
import { pager } from "../../components/pager.js";

export const nodesTab = (tab) => async (subject) => (await nodeList(subject, tab)).element;

/** `onRows(body, query, signal)` may add what is slow to a page that is already shown.
 * `start` overrides options of the address. */
export async function nodeList(subject, tab, onRows, start) {
  const { page, job, result } = subject;
  const list = LISTS[tab];
  const body = h("div");
  let options = { ...listOptions(page.query), ...start };
  let latest = null;

  async function change(changes) {
    options = { ...options, cursor: null, ...changes };
    rewriteAddress(listAddress(job, tab, options));
    latest?.abort();
    latest = new AbortController();
    const signal = AbortSignal.any([page.signal, latest.signal]);
    const query = { ...listQuery(tab, options), limit: PAGE };
    body.ariaBusy = "true";
    try {
      const found = await get(path`jobs/${job.id}/nodes`, signal, query);
      // Verdicts shorten the queue, so a remembered page may be gone.
      if (!found.items.length && options.cursor) return await change({});
      keepingFocus(body, () => fill(body, found.items.length ? rows(found) : nothingFound()));
      if (found.items.length) onRows?.(body, query, signal);
    } catch (error) {
      if (signal.aborted) return;
      fill(body, errorNotice("The nodes could not be listed", error));
    }
    body.ariaBusy = null;
  }

  function rows(found) {
    const offset = Number(options.cursor ?? 0);
    const linkTo = (node, index) =>
      to.node(job.id, node.id, { ...options, list: tab, cursor: offset + index });
    const rank = {
      title: "#",
      look: "shrink faint number rank",
      cell: (_, index) => count(offset + index + 1),
    };
    const columns = [rank, ...nodeColumns(subject, list.fields, found.items, linkTo)];
    const sorting = { by: listQuery(tab, options).sort, onSort: (sort) => change({ sort }) };
    return [
      table(list.title, columns, found.items, { sorting, look: list.look, keyOf: ({ id }) => id }),
      pager(found, { offset, size: PAGE, noun: nouns.node }, turn),
    ];
  }

  async function turn(cursor) {
    await change({ cursor });
    if (body.getBoundingClientRect().top < 0) body.parentElement.scrollIntoView();
  }

  await change(options);
  const controls = h(
    "div.row.filters",
    filters(subject, list.filters, options, change),
    exportMenu(job, ["Export this list", "As"], () => listQuery(tab, options)),
  );
  const only = options.neighbours_of ?? options.entity;
  const showAll = h("a", { href: listAddress(job, tab) }, "Show all");
  const hint = only == null ? list.hint(result) : ["Only those tied to ", named(only), ". ", showAll];
  const element = card({}, h("div.row.spread", h("p.muted", hint), controls), body);
  return { element, change, options: () => options };
}

const nothingFound = () => empty(`No ${nouns.node} matches`, "Change the search or the filters.");
