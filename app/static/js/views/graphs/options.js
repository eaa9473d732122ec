// The options of an upload, as a form and as corrections to single columns.

import { choicesOf } from "../../api/schema.js";
import { fieldGrid, schemaField, select } from "../../components/fields.js";
import { optionTitle, valueTitle } from "../../wording.js";

// `single` gives the option of each role that one column has. `only` lists what is learnt from.
const SIDES = {
  nodes: {
    single: {
      id: "id_column",
      label: "label_column",
      split: "split_column",
      type: "type_column",
      time: "time_column",
      label_time: "label_time_column",
      selection: "selection_column",
    },
    plain: "feature",
    only: "feature_columns",
  },
  edges: {
    single: {
      source: "source_column",
      target: "target_column",
      weight: "weight_column",
      amount: "amount_column",
      currency: "currency_column",
      type: "edge_type_column",
      time: "edge_time_column",
    },
    plain: "attribute",
    only: "edge_columns",
  },
};
const OTHER_ROLES = {
  feature: "Feature",
  remark: "Remark",
  attribute: "Edge detail",
  category: "Category",
  text: "Free text",
  time_part: "Part of the time",
  ignored: "Left out",
};
const OTHER_END = { source: "target", target: "source" };

export const roleTitle = ({ table, role }) =>
  role in SIDES[table].single ? optionTitle(SIDES[table].single[role]) : (OTHER_ROLES[role] ?? role);

export const isList = (property) => choicesOf(property).some(({ type }) => type === "array");

/** `onChange` gets the one option that changed. */
export function optionsForm(properties, options, onChange) {
  const fields = Object.entries(properties)
    .filter(([name]) => name !== "name" && name !== "dry_run")
    .map(([name, property]) => {
      const field = schemaField(name, property, {
        value: options[name],
        textOf: (value) => valueTitle(name, value),
      });
      const entries = (text) => text?.split(",").map((entry) => entry.trim());
      const read = () => (isList(property) ? entries(field.read())?.filter(Boolean) : field.read());
      field.control.addEventListener("change", () => onChange({ [name]: read() }));
      return field;
    });
  return fieldGrid(fields);
}

/** A choice of role for one column. `onChange` gets a function from options to new options. */
export function roleChoice(column, profile, options, onChange) {
  const { name, table, file } = column;
  const { single, plain } = SIDES[table];
  const current = shownRole(column, profile, options);
  // The `only` option must name every such column, which is possible only if all are listed.
  const canBePlain =
    column.role === plain ||
    lists(options.ignore_columns, column) ||
    profile.columns.length === profile.column_count;
  const others = [canBePlain && plain, "category", table === "nodes" && "text", "ignored", current];
  const roles = [...new Set([...Object.keys(single), ...others.filter(Boolean)])];
  const onchange = ({ target }) =>
    onChange((latest) => withRole(latest, column, target.value, profile));
  const namesakes = profile.columns.filter((other) => other.name === name && other.table === table);
  const place = namesakes.length > 1 ? file : `the ${table}`;
  return select(
    { "aria-label": `Role of ${name} in ${place}`, onchange },
    roles.map((role) => [role, roleTitle({ table, role })]),
    current,
  );
}

const spellings = ({ name, table }) => [name, `${table}:${name}`];
const lists = (list, column) => spellings(column).some((name) => list?.includes(name));

function shownRole(column, profile, options) {
  const { single, plain } = SIDES[column.table];
  if (column.role !== plain) return column.role;
  // A node's type and time are features as well, and an edge's amount and currency attributes.
  const chosen = { ...profile, ...options };
  const given = Object.keys(single).find((role) => chosen[single[role]] === column.name);
  if (given || column.kind === "text") return given ?? "text";
  return lists(options.categorical_columns, column) ? "category" : plain;
}

function withRole(options, column, role, profile) {
  const { name, table, role: earlier } = column;
  const { single, plain, only } = SIDES[table];
  const side = profile.columns.filter((other) => other.table === table);
  const namesWhere = (test) => side.filter(test).map((other) => other.name);
  const next = { ...options };
  const add = (list, entry = name) => (next[list] = [...(next[list] ?? []), entry]);
  for (const list of ["ignore_columns", "categorical_columns", only]) {
    next[list] = next[list]?.filter((other) => !spellings(column).includes(other));
  }
  for (const option of Object.values(single)) if (next[option] === name) delete next[option];
  if (table === "nodes" && (role === "text" || column.kind === "text")) {
    next.text_columns = namesWhere((other) => other.kind === "text" && other !== column);
    add("text_columns", role === "text" ? name : "");
  }
  if (role === OTHER_END[earlier]) [next[single[earlier]]] = namesWhere((one) => one.role === role);
  if (single[role]) return { ...next, [single[role]]: name };

  const shared = profile.columns.some((other) => other.name === name && other.table !== table);
  const own = spellings(column)[Number(shared)];
  if (role === "ignored") return { ...next, ignore_columns: add("ignore_columns", own) };
  if (role === "category") add("categorical_columns", own);
  const byOptions = lists(options.ignore_columns, column) || options[single[earlier]] === name;
  if (role === plain && earlier !== plain && !byOptions) {
    next[only] ??= namesWhere((other) => other.role === plain);
  }
  if (next[only]) add(only);
  return next;
}
