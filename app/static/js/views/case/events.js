// The events of an entity. For an event: its own row, and what each of its entities did before.

import { card } from "../../components/layout.js";
import { paged } from "../../components/paged.js";
import { table } from "../../components/table.js";
import { plural, words } from "../../format.js";
import { to } from "../../urls.js";
import { nouns } from "../../vocabulary.js";
import { entityValue, nodeColumns } from "../result/node-columns.js";

const FIELDS = ["id", "time", "entities", "amount", "risk", "label", "verdict"];

const eventTable = (subject, title, rows) =>
  table(title, nodeColumns(subject, FIELDS, rows, ({ id }) => to.node(subject.job.id, id)), rows, {
    keyOf: ({ id }) => id,
  });

export const eventCard = (subject, node) => card({}, eventTable(subject, words(nouns.node), [node]));

export function historyCards(subject, { id, event }) {
  if (!event) return historyCard(subject, `Its ${nouns.nodes}`, { entity: id, limit: 25 });
  const cards = Object.entries(event.entities)
    .filter(([, entity]) => entity != null)
    .map(([name, entity]) => {
      const title = `Earlier ${nouns.nodes} of ${name} ${entityValue(entity)}`;
      return historyCard(subject, title, { entity, before: id, limit: 5 });
    });
  return Promise.all(cards);
}

async function historyCard(subject, title, query) {
  const { element, total } = await paged(
    (asked) => subject.ask("nodes", asked),
    (rows) => eventTable(subject, title, rows),
    { noun: nouns.node, sort: "-time", ...query },
  );
  const hint = total ? `${plural(total, nouns.node)}, the latest first.` : "There is none.";
  return card({ title, hint }, total > 0 && element);
}
