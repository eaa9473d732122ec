// The options of an upload, as a form and as corrections to single columns.

import { choicesOf } from "../../api/index.js";
import { fieldGrid, schemaField, select } from "../../components/index.js";
import { optionTitle, valueTitle } from "../../wording.js";

const optionsFor = (...roles) => Object.fromEntries(roles.map((role) => [role, `${role}_column`]));

// `single` gives the option of each role that one column has. `only` lists what is learnt from.
const OF_NODES = { plain: "feature", only: "feature_columns" };
const SIDES = {
  nodes: {
    ...OF_NODES,
    single: optionsFor("id", "label", "split", "type", "time", "label_time", "selection"),
  },
  events: { ...OF_NODES, single: optionsFor("id", "time", "amount", "currency", "label") },
  edges: {
    single: {
      ...optionsFor("source", "target", "weight", "amount", "currency"),
      type: "edge_type_column",
      time: "edge_time_column",
    },
    plain: "attribute",
    only: "edge_columns",
  },
};
const OTHER_ROLES = {
  feature: "Feature",
  entity: "Entity",
  amount: "Amount",
  currency: "Currency",
  remark: "Remark",
  attribute: "Edge detail",
  category: "Category",
  text: "Free text",
  time_part: "Part of the time",
  ignored: "Left out",
};
const OTHER_END = { source: "target", target: "source" };

export const roleTitle = ({ table, role }) =>
  role in SIDES[table].single
    ? optionTitle(SIDES[table].single[role])
    : (OTHER_ROLES[role] ?? role);

export const isList = (property) => choicesOf(property).some(({ type }) => type === "array");

/** `onChange` gets the one option that changed. An append starts from those that it inherits. */
export function optionsForm(properties, options, onChange, inherited = {}) {
  const fields = Object.entries(properties)
    .filter(([name]) => !["name", "dry_run", "sheets"].includes(name))
    .map(([name, property]) => {
      const field = schemaField(name, property, {
        value: options[name],
        fallback: inherited[name],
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
  const side = sideOf(column, profile);
  const { single, plain } = side;
  const current = shownRole(column, profile, options);
  // The `only` option must name every such column, which is possible only if all are listed.
  const canBePlain =
    column.role === plain ||
    lists(options.ignore_columns, column) ||
    profile.columns.length === profile.column_count;
  const others = [
    side === SIDES.events && "entity",
    canBePlain && plain,
    "category",
    table === "nodes" && "text",
    "ignored",
    current,
  ];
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

/** The columns of events are listed among those of nodes, beside any about the entities. */
const sideOf = ({ name, table }, { events }) =>
  SIDES[events?.columns.includes(name) ? "events" : table];

/** For files that were refused, so that no role is known but what the user has said. */
export function blindChoice(name, title, options, onChange) {
  const single = { ...SIDES.events.single, source: "source_column", target: "target_column" };
  const listed = {
    entity: "entity_columns",
    category: "categorical_columns",
    ignored: "ignore_columns",
  };
  const all = Object.entries({ ...single, ...listed });
  const current = all.find(([, option]) => [options[option]].flat().includes(name));
  function withChosen(latest, role) {
    const next = { ...latest };
    for (const option of Object.values(single)) if (next[option] === name) delete next[option];
    for (const option of Object.values(listed))
      next[option] = next[option]?.filter((one) => one !== name);
    if (listed[role]) next[listed[role]] = [...(next[listed[role]] ?? []), name];
    return single[role] ? { ...next, [single[role]]: name } : next;
  }
  const onchange = ({ target }) => onChange((latest) => withChosen(latest, target.value));
  const roles = all.map(([role, option]) => [role, OTHER_ROLES[role] ?? optionTitle(option)]);
  const attributes = { "aria-label": `Role of ${name} in ${title}`, onchange };
  return select(attributes, [["", "Automatic"], ...roles], current?.[0]);
}

const spellings = ({ name, table }) => [name, `${table}:${name}`];
const lists = (list, column) => spellings(column).some((name) => list?.includes(name));

function shownRole(column, profile, options) {
  const { single, plain } = sideOf(column, profile);
  if (column.role !== plain) return column.role;
  // A node's type and time are features as well, and an edge's amount and currency attributes.
  const chosen = { ...profile, ...options };
  const given = Object.keys(single).find((role) => chosen[single[role]] === column.name);
  if (given || column.kind === "text") return given ?? "text";
  return lists(options.categorical_columns, column) ? "category" : plain;
}

function withRole(options, column, role, profile) {
  const { name, table, role: earlier } = column;
  const { single, plain, only } = sideOf(column, profile);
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
  if (role === "entity" || earlier === "entity") {
    next.entity_columns = namesWhere((other) => other.role === "entity" && other !== column);
    if (role === "entity") return { ...next, entity_columns: add("entity_columns") };
  }
  // An empty name says that the events have no label.
  if (profile.events && earlier === "label") next.label_column = "";
  if (role === OTHER_END[earlier]) [next[single[earlier]]] = namesWhere((one) => one.role === role);
  if (single[role]) return { ...next, [single[role]]: name };

  const shared = profile.columns.some((other) => other.name === name && other.table !== table);
  const own = spellings(column)[Number(shared)];
  if (role === "ignored") return { ...next, ignore_columns: add("ignore_columns", own) };
  if (role === "category") add("categorical_columns", own);
  const byOptions =
    lists(options.ignore_columns, column) ||
    options[single[earlier]] === name ||
    earlier === "entity";
  if (role === plain && earlier !== plain && !byOptions) {
    next[only] ??= namesWhere((other) => other.role === plain);
  }
  if (next[only]) add(only);
  return next;
}
