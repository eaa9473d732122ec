// A node's edge rows as a timeline and a table, one page at a time, so that a hub costs no more.

import { get } from "../../api/index.js";
import { card, named, ownColumns, paged, table } from "../../components/index.js";
import { h } from "../../dom.js";
import { clock } from "../../format.js";
import { timeline } from "../../plots/timeline.js";
import { path, to } from "../../urls.js";
import { nouns } from "../../vocabulary.js";
import { amountOf, cellOf } from "./edges.js";

const PAGE = 200;
const MOST_COLUMNS = 12;
const MOST_TIMELINES = 4;

export async function transactionsCard({ page, job, graph }, node) {
  const { directed } = graph.profile;
  function draw(items) {
    const rows = items.map((row) => seenFrom(node, row, directed));
    const ends = [
      directed && { title: "Direction", cell: ({ sign }) => (sign > 0 ? "← from" : "→ to") },
      endColumn(`Other ${nouns.node}`, "other", (id) => to.node(job.id, id)),
    ];
    return [overTime(rows, amountOf(rows, graph), directed), rowTable("Transactions", rows, ends)];
  }
  const load = (query, signal) => get(path`graphs/${graph.id}/edges`, signal, query);
  const start = { noun: nouns.edge, node: node.id, limit: PAGE, sort: "-time" };
  const { element, isEmpty } = await paged(page, load, draw, start);
  return !isEmpty && card({ title: "Transactions", hint: "The latest first." }, element);
}

function seenFrom({ id }, row, directed) {
  const leaves = row.source === id;
  return { ...row, other: leaves ? row.target : row.source, sign: directed && leaves ? -1 : 1 };
}

/** Currencies cannot share an axis, so each of the commonest has a timeline. */
function overTime(rows, amount, directed) {
  const timed = rows.filter(({ time }) => time != null)
    .map((row) => ({ ...row, size: amount && cellOf(row, amount.name) }));
  const groups = [...Map.groupBy(timed, (row) => amount?.currencyOf(row))];
  groups.sort(([, one], [, other]) => other.length - one.length);
  return groups.slice(0, MOST_TIMELINES).map(([currency, own]) => {
    const series = (name, sign) => ({ name, sign, rows: own.filter((row) => row.sign === sign) });
    const all = [series(directed ? "Received" : "Edge", 1), series("Sent", -1)];
    return timeline(all, currency ? `${amount.name} in ${currency}` : amount?.name);
  });
}

const endColumn = (title, end, linkTo) => ({
  title,
  cell: (row) => h("a", { href: linkTo(row[end]) }, named(row[end])),
});

/** Rows that are alike in every cell cannot be told apart, and need not be. */
export const keyOfRow = ({ source, target, type, time, attributes }) =>
  JSON.stringify([source, target, type, time, attributes]);

/** The rows behind a reason may be those of other nodes, so both ends are shown. */
export const citedTable = (rows, linkTo) =>
  rowTable(
    "Rows behind it",
    rows,
    [endColumn("From", "source", linkTo), endColumn("To", "target", linkTo)],
    null,
  );

function rowTable(label, rows, ends, keyOf = keyOfRow) {
  const isDated = rows.some(({ time }) => typeof time === "string");
  return table(
    label,
    [
      { title: isDated ? "Time (UTC)" : "Time", look: "muted", cell: ({ time }) => clock(time) },
      ...ends,
      { title: "Type", cell: ({ type }) => type && named(type) },
      ...ownColumns(rows, (row) => row.attributes, MOST_COLUMNS),
    ],
    rows,
    { look: "capped", keyOf },
  );
}
