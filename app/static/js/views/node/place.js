// Where a node stands in the list that it was opened from, and the way to the nodes beside it.

import { icon } from "../../components/index.js";
import { h } from "../../dom.js";
import { count } from "../../format.js";
import { to } from "../../urls.js";
import { claim } from "../case/claims.js";
import { LISTS, PAGE, listAddress, listOptions, listQuery } from "../result/lists.js";

// Colleagues' verdicts shift a queue, so the node is looked for this far around its old place.
const SLACK = 50;

/** Resolves to {crumb, steps, onward()}, or to null for a node that was not opened from a list. */
export async function placeInList(subject, node) {
  const { query } = subject.page;
  const name = query.get("list");
  const load = Object.hasOwn(LISTS, name) ? inTable : OTHER_LISTS.get(name);
  if (!load) return null;
  const expected = Math.max(Math.trunc(Number(query.get("cursor"))) || 0, 0);
  const loadAround = (place) => load(subject, name, query, place);
  const list = await loadAround(expected);
  const { items, first, total, crumb } = list;
  const found = items.findIndex(({ id }) => id === node.id);
  const place = found < 0 ? Math.min(expected, total) : first + found;
  // A node with a verdict has left the queue, and the next one has its place.
  const next = found < 0 ? place : place + 1;
  const addressOf = (cursor) => addressIn(subject, name, list, cursor - first);

  /** From the list as it is now, since colleagues have decided and opened cases meanwhile. */
  async function onward() {
    const now = await loadAround(place);
    const passed = new Set([node, ...items.slice(0, next - first)].map(({ id }) => id));
    const isAhead = ({ id }) => (name === "batch" ? id !== node.id : !passed.has(id));
    return (await claimFirst(subject, name, now, isAhead)) ?? crumb(place)[1];
  }
  return {
    crumb: crumb(place),
    onward,
    steps: h(
      "div.row",
      step(addressOf(place - 1), "left", "Previous", "k"),
      h(
        "span.muted.number",
        found < 0 ? `${count(total)} left` : `${count(place + 1)} of ${count(total)}`,
      ),
      step(addressOf(next), "right", "Next", "j"),
    ),
  };
}

/** The address of a table's first case that nobody else has open. */
export const firstFree = async (subject, tab, options) =>
  claimFirst(subject, tab, await inTable(subject, tab, new Map(Object.entries(options)), 0));

async function claimFirst(subject, name, list, isWanted = () => true) {
  const ids = list.items.filter(isWanted).map(({ id }) => id);
  const { id: free } = await claim(subject.job, ids);
  return addressIn(subject, name, list, list.items.findIndex(({ id }) => id === free));
}

const addressIn = ({ job }, list, { items, first, options }, index) =>
  items[index] && to.node(job.id, items[index].id, { ...options, list, cursor: first + index });

async function inTable({ job, ask }, tab, query, expected) {
  const options = listOptions(query);
  const first = Math.max(expected - SLACK, 0);
  const around = { ...listQuery(tab, options), cursor: first, limit: 2 * SLACK };
  const crumb = (place) => [
    LISTS[tab].title,
    listAddress(job, tab, { ...options, cursor: place - (place % PAGE) || null }),
  ];
  return { ...(await ask("nodes", around)), first, options, crumb };
}

async function inBatch({ job, ask }) {
  const { items } = await ask("suggestions", { limit: 200, draw: false });
  return { items, first: 0, total: items.length, crumb: () => ["Batch", to.job(job.id, "loop")] };
}

/** `rank` counts the rings before it. A verdict may dissolve it, which leaves only the way back. */
async function inRing({ job, ask }, _, query) {
  const rank = query.get("rank");
  const [ring] = (await ask("groups", { cursor: rank, limit: 1 })).items;
  const members = ring?.members.includes(query.get("id")) ? ring.members : [];
  const crumb = () => [`Ring ${Number(rank) + 1}`, to.job(job.id, "rings", { rank })];
  const items = members.map((id) => ({ id }));
  return { items, first: 0, total: items.length, options: { rank }, crumb };
}

const OTHER_LISTS = new Map(Object.entries({ batch: inBatch, ring: inRing }));

const step = (href, side, label, key) =>
  h(
    "a.button.square",
    {
      href,
      role: "link",
      title: `${label} (${key})`,
      "aria-label": `${label} node`,
      "aria-disabled": !href && "true",
      "aria-keyshortcuts": href && key,
    },
    icon(side),
  );
