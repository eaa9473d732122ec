// The events of an entity. For an event: its own row, and what each of its entities did before.

import { card, paged, table } from "../../components/index.js";
import { words } from "../../format.js";
import { to } from "../../urls.js";
import { entityValue, nouns } from "../../vocabulary.js";
import { nodeColumns } from "../result/node-columns.js";

const FIELDS = ["id", "time", "entities", "amount", "risk", "label", "verdict"];

function eventTable(subject, title, rows, look) {
  const columns = nodeColumns(subject, FIELDS, rows, ({ id }) => to.node(subject.job.id, id));
  return table(title, columns, rows, { keyOf: ({ id }) => id, look });
}

export const eventCard = (subject, node) =>
  card({}, eventTable(subject, words(nouns.node), [node]));

export function historyCards(subject, { id, event }) {
  if (!event) return historyCard(subject, `Its ${nouns.nodes}`, { entity: id, limit: 25 });
  const cards = Object.entries(event.entities).filter(([, entity]) => entity != null)
    .map(([name, entity]) => {
      const title = `Earlier ${nouns.nodes} of ${name} ${entityValue(entity)}`;
      return historyCard(subject, title, { entity, before: id, limit: 5 });
    });
  return Promise.all(cards);
}

async function historyCard(subject, title, query) {
  const { element, isEmpty } = await paged(
    subject.page,
    (asked, signal) => subject.ask("nodes", asked, signal),
    (rows) => eventTable(subject, title, rows),
    { noun: nouns.node, sort: "-time", ...query },
  );
  return card({ title, hint: isEmpty && "There is none." }, !isEmpty && element);
}

/** A reason cites the rows that tie events to an entity. The events say more. */
export async function citedEvents(subject, edges) {
  const id = [...new Set(edges.flatMap(({ source, target }) => [source, target]))];
  const { items } = await subject.ask("nodes", { id, sort: "-time", limit: id.length });
  return eventTable(subject, "Rows behind it", items.filter(({ event }) => event), "capped");
}
