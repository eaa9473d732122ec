// A node's edge rows as a timeline and a table, one page at a time, so that a hub costs no more.

import { get } from "../../api/http.js";
import { card } from "../../components/layout.js";
import { named } from "../../components/marks.js";
import { table } from "../../components/table.js";
import { fill, h, keepingFocus } from "../../dom.js";
import { exact, plural } from "../../format.js";
import { timeline } from "../../plots/timeline.js";
import { path, to } from "../../urls.js";
import { pager } from "../result/pager.js";
import { amountOf, cellOf, columnsOf, isNumeric } from "./edges.js";

const PAGE = 200;
const MOST_COLUMNS = 12;
const MOST_TIMELINES = 4;

export async function transactionsCard({ page, job, graph }, node) {
  const load = (cursor) =>
    get(path`graphs/${graph.id}/edges`, page.signal, { node: node.id, limit: PAGE, cursor });
  const body = h("div.stack");
  function show(found, cursor) {
    const turn = async (next) => show(await load(next), next);
    const place = { offset: Number(cursor ?? 0), size: PAGE, noun: "row" };
    const rows = found.items.map((row) => seenFrom(node, row, graph.profile.directed));
    const content = [
      overTime(rows, amountOf(rows, graph), graph.profile.directed),
      rowTable(rows, graph.profile.directed, (id) => to.node(job.id, id)),
      found.total > rows.length && pager(found, place, turn),
    ];
    keepingFocus(body, () => fill(body, content));
  }
  const first = await load(null);
  if (!first.total) return null;
  // Files tend to run forward in time, so the last rows are the recent ones.
  const last = Math.max(first.total - PAGE, 0) || null;
  show(last ? await load(last) : first, last);
  const hint = last
    ? `${plural(first.total, "row")}, in pages of ${PAGE} as they were uploaded.`
    : `${plural(first.total, "row")}.`;
  return card({ title: "Transactions", hint }, body);
}

function seenFrom({ id }, row, directed) {
  const leaves = row.source === id;
  return { ...row, other: leaves ? row.target : row.source, sign: directed && leaves ? -1 : 1 };
}

/** Currencies cannot share an axis, so each of the commonest has a timeline. */
function overTime(rows, amount, directed) {
  const timed = rows
    .filter(({ time }) => time != null)
    .map((row) => ({ ...row, size: amount && cellOf(row, amount.name) }));
  const groups = [...Map.groupBy(timed, (row) => amount?.currencyOf(row))];
  groups.sort(([, one], [, other]) => other.length - one.length);
  return groups.slice(0, MOST_TIMELINES).map(([currency, own]) => {
    const series = (name, sign) => ({ name, sign, rows: own.filter((row) => row.sign === sign) });
    const all = [series(directed ? "Received" : "Edge", 1), series("Sent", -1)];
    return timeline(all, currency ? `${amount.name} in ${currency}` : amount?.name);
  });
}

const ordinal = (time) => (typeof time === "string" ? Date.parse(time) : (time ?? 0));
const clock = (time) => (typeof time === "string" ? time.replace("T", " ").slice(0, 19) : time);

function rowTable(rows, directed, linkTo) {
  const has = (field) => rows.some((row) => row[field] != null);
  const attribute = (name) => ({
    title: named(name),
    look: isNumeric(rows, name) ? "number" : "",
    cell(row) {
      const value = cellOf(row, name);
      return typeof value === "number" ? exact(value) : value == null ? null : named(String(value));
    },
  });
  const isDated = rows.some(({ time }) => typeof time === "string");
  return table(
    "Transactions",
    [
      has("time") && {
        title: isDated ? "Time (UTC)" : "Time",
        look: "muted",
        cell: ({ time }) => clock(time),
      },
      directed && { title: "Direction", cell: ({ sign }) => (sign > 0 ? "← from" : "→ to") },
      { title: "Other node", cell: ({ other }) => h("a", { href: linkTo(other) }, named(other)) },
      has("type") && { title: "Type", cell: ({ type }) => type && named(type) },
      ...columnsOf(rows).slice(0, MOST_COLUMNS).map(attribute),
    ],
    rows.toSorted((one, other) => ordinal(other.time) - ordinal(one.time)),
    { look: "capped" },
  );
}
