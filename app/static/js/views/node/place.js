// Where a node stands in the list that it was opened from, and the way to the nodes beside it.

import { icon } from "../../components/icons.js";
import { h } from "../../dom.js";
import { count } from "../../format.js";
import { to } from "../../urls.js";
import { LISTS, PAGE, listAddress, listOptions, listQuery } from "../result/lists.js";

// Colleagues' verdicts shift a queue, so the node is looked for this far around its old place.
const SLACK = 10;

/** Resolves to {crumb, steps, onward}, or to null for a node that was not opened from a list. */
export async function placeInList(subject, node) {
  const name = subject.page.query.get("list");
  const list = name === "batch" ? inBatch : Object.hasOwn(LISTS, name) && inTable;
  if (!list) return null;
  const expected = Math.max(Math.trunc(Number(subject.page.query.get("cursor"))) || 0, 0);
  const { items, first, total, options, crumb, end } = await list(subject, name, expected);
  const found = items.findIndex(({ id }) => id === node.id);
  const place = found < 0 ? Math.min(expected, total) : first + found;
  // A node with a verdict has left the queue, and the next one has its place.
  const next = found < 0 ? place : place + 1;
  const addressOf = (cursor) =>
    items[cursor - first] &&
    to.node(subject.job.id, items[cursor - first].id, { ...options, list: name, cursor });
  return {
    crumb: crumb(place),
    onward: addressOf(next) ?? end?.(addressOf(0), found) ?? crumb(place)[1],
    steps: h(
      "div.row",
      step(addressOf(place - 1), "left", "Previous node", "k"),
      h(
        "span.muted.number",
        found < 0 ? `${count(total)} left` : `${count(place + 1)} of ${count(total)}`,
      ),
      step(addressOf(next), "right", "Next node", "j"),
    ),
  };
}

async function inTable({ page, job, ask }, tab, expected) {
  const options = listOptions(page.query);
  const first = Math.max(expected - SLACK, 0);
  const query = { ...listQuery(tab, options), cursor: first, limit: 2 * SLACK };
  const crumb = (place) => [
    LISTS[tab].title,
    listAddress(job, tab, { ...options, cursor: place - (place % PAGE) || null }),
  ];
  return { ...(await ask("nodes", query)), first, options, crumb };
}

async function inBatch({ page, job, ask }) {
  const options = { size: page.query.get("size") };
  const { items } = await ask("suggestions", { limit: options.size });
  const crumb = () => ["Batch", to.job(job.id, "loop", options)];
  // Asking for a batch that is used up would draw the next one, so the last case leads past it.
  const end = (top, found) => (found === 0 || !top ? to.job(job.id, "loop") : top);
  return { items, first: 0, total: items.length, options, crumb, end };
}

const step = (href, side, label, key) =>
  h(
    "a.button.square",
    {
      href,
      role: "link",
      title: `${label} (${key})`,
      "aria-label": label,
      "aria-disabled": !href && "true",
      "aria-keyshortcuts": href && key,
    },
    icon(side),
  );
