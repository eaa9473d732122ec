// The first nodes and edge rows, with their values as the service read them.

import { card } from "../../components/layout.js";
import { named } from "../../components/marks.js";
import { table } from "../../components/table.js";
import { several } from "../../format.js";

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
        sampleCard(`${which} nodes`, nodes, { id: "Id", label: "Label", split: "Split" }),
        sampleCard(`${which} edges`, edges, { source: "From", target: "To" }),
      ];

function sampleCard(title, rows, leading) {
  if (!rows.length) return null;
  const fields = Object.entries({ ...leading, type: "Type", time: "Time" })
    .filter(([field]) => rows.some((row) => row[field] != null))
    .map(([field, heading]) => ({ title: heading, cell: (row) => shown(row[field]) }));
  const values = new Map(rows.map((row) => [row, new Map(Object.entries(row.attributes))]));
  const names = [...new Set(rows.flatMap((row) => Object.keys(row.attributes)))];
  const attributes = names.slice(0, MOST_COLUMNS).map((name) => ({
    title: named(name),
    look: rows.some((row) => typeof values.get(row).get(name) === "number") && "number",
    cell: (row) => shown(values.get(row).get(name)),
  }));
  if (fields.length + attributes.length < 2) return null;
  const cut = names.length > MOST_COLUMNS && ` Shown are the first ${MOST_COLUMNS} columns.`;
  return card({ title, hint: [HINT, cut] }, table(title, [...fields, ...attributes], rows));
}

const shown = (value) => (value == null ? null : named([value].flat().join(", ")));
