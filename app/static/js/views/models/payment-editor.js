// Fields for one more edge row, such as a payment, with the columns that the graph's rows have.

import { labelled, select } from "../../components/index.js";
import { h } from "../../dom.js";
import { featureField } from "./feature-field.js";

const MOST_DETAILS = 20;
const DIRECTIONS = [["out", "Sent"], ["in", "Received"]];

/** Null for a graph whose edges say no more than who is linked, as those of events do.
 * `read(id)` gives the rows. */
export function paymentEditor({ columns, edge_types: types, time_range: times, events }, sample) {
  if (events) return null;
  const details = new Map(
    columns.filter(({ table, role }) => table === "edges" && ["weight", "attribute"].includes(role))
      .map((column) => [column.name, column]),
  );
  const timed = times && sample?.time != null;
  if (!details.size && !timed && !Object.keys(types).length) return null;

  const other = h("input", { autocomplete: "off", spellcheck: "false", placeholder: "Its id" });
  const direction = select({}, DIRECTIONS);
  const kinds = Object.keys(types).map((name) => [name, name]);
  const type = kinds.length > 0 && select({}, kinds);
  const time = timed && timeField(times[1]);
  const fields = [...details.values()].slice(0, MOST_DETAILS).map(({ name, kind, examples }) => {
    const isText = kind === "category" || kind === "boolean";
    return featureField(name, isText ? null : NaN, isText ? examples : []);
  });

  function read(id) {
    const party = other.value.trim();
    const given = fields.map((field) => [field.name, field.read()])
      .filter(([, value]) => value != null);
    other.required = given.length > 0;
    if (!party) return [];
    const [source, target] = direction.value === "out" ? [id, party] : [party, id];
    const rest = { ...(type && { type: type.value }), ...(time && { time: time.read() }) };
    return [{ ...Object.fromEntries(given), source, target, ...rest, add: true }];
  }
  const element = h(
    "fieldset.field",
    h("legend", "Add a payment or other transaction"),
    h(
      "div.fields.dense",
      labelled("Other party", other, "A stored id, or a new one."),
      labelled("Direction", direction),
      type && labelled("Type of transaction", type),
      fields.map((field) => field.element),
      time?.element,
    ),
  );
  return { element, read };
}

/** Starts at the graph's last time, which is a number or a date in UTC. */
function timeField(last) {
  const dated = typeof last === "string";
  const input = dated
    ? h("input", { type: "datetime-local", value: new Date(last).toISOString().slice(0, 16) })
    : h("input", { type: "number", step: "any", value: last });
  const parse = (text) => (dated ? `${text}:00Z` : Number(text));
  const element = labelled(dated ? "Time, in UTC" : "Time", input);
  element.classList.toggle("whole", dated);
  return { element, read: () => (input.value ? parse(input.value) : undefined) };
}
