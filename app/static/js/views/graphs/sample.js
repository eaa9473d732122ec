// The first nodes and edge rows, with their values as the service read them.

import { card, ownColumns, ownValue, table } from "../../components/index.js";
import { clock, several } from "../../format.js";
import { nouns } from "../../vocabulary.js";

const MOST_COLUMNS = 12;
const HINT = "After reading: numbers have a decimal point, and dates are year-month-day, in UTC.";

/** The edges of a table of events only repeat its rows. */
export const sampleCards = ({ nodes, edges }, { events }, which = "First") =>
  events
    ? sampleCard(
        `${which} ${several(events.noun)}`,
        nodes.filter(({ type }) => type === events.noun).map((row) => ({ ...row, type: null })),
        { id: events.id ?? "Row", label: events.label ?? "Label" },
      )
    : [
        sampleCard(`${which} ${nouns.nodes}`, nodes, { id: "Id", label: "Label", split: "Split" }),
        sampleCard(`${which} ${several(nouns.edge)}`, edges, { source: "From", target: "To" }),
      ];

function sampleCard(title, rows, leading) {
  const fields = Object.entries({ ...leading, type: "Type", time: "Time" })
    .filter(([field]) => rows.some((row) => row[field] != null))
    .map(([field, heading]) => ({
      title: heading,
      cell: (row) => ownValue(field === "time" ? clock(row.time) : row[field], String),
    }));
  const own = ownColumns(rows, (row) => row.attributes, MOST_COLUMNS + 1, String);
  const columns = [...fields, ...own.slice(0, MOST_COLUMNS)];
  const cut = own.length > MOST_COLUMNS && ` Shown are the first ${MOST_COLUMNS} columns.`;
  return columns.length > 1 && card({ title, hint: [HINT, cut] }, table(title, columns, rows));
}
