// The service's messages name its options. Here they get the words of the page.

import { words } from "./format.js";

const OF_UPLOADS = {
  id_column: "Id",
  entity_columns: "Entities, such as a card",
  sheets: "What sheets hold",
  label_column: "Label",
  label_time_column: "Time of the label",
  selection_column: "Chance of review",
  split_column: "Split",
  type_column: "Node type",
  time_column: "Time",
  source_column: "Edge source",
  target_column: "Edge target",
  weight_column: "Edge weight",
  amount_column: "Amount",
  currency_column: "Currency",
  edge_type_column: "Edge type",
  edge_time_column: "Edge time",
  feature_columns: "Only these features",
  edge_columns: "Only these edge details",
  text_columns: "Free text",
  categorical_columns: "Categories",
  ignore_columns: "Left out",
  unlabelled: "Values that mean no label",
  directed: "Edges have a direction",
  source_type: "Type of every source",
  target_type: "Type of every target",
  unknown_nodes: "Edges to unknown nodes",
  missing: "Missing values",
  layout: "Layout of the edges",
  branch: "Start a branch",
  first_row: "Number of the first row",
  header: "First row has names",
  encoding: "Text encoding",
  decimal: "Decimal mark",
  day_first: "Day before month",
  allow_repeat: "Add repeated rows",
};
const TITLES = {
  ...OF_UPLOADS,
  positive_class: "Look for",
  split_by: "Test on",
  test_from: "Test from",
  label_delay: "Labels ripen in",
  alert_budget: "Number of alerts",
  target_precision: "Right alerts, in %",
  refit: "After testing, train again on all labels",
  positives_only: "Only cases are labelled",
  text_model: "Sentence model",
  time_limit_seconds: "Time limit, in seconds",
  time_budget_seconds: "Time budget, in seconds",
  edge_activity: "Learn from edge details",
};
const VALUES = {
  split_by: { random: "A random fifth of the labels", time: "The latest period" },
  unknown_nodes: { error: "refuse", drop: "leave them out", create: "add the nodes" },
  missing: { impute: "fill in", error: "refuse" },
  layout: {
    edge_list: "an edge a row",
    adjacency_list: "a node a row",
    adjacency_matrix: "matrix",
  },
};
const ACTIONS = {
  unknown_nodes: (value) =>
    value === "drop"
      ? "Leave out the edges to unknown nodes"
      : "Add the unknown nodes, without features",
  id_column: (value) => `Use “${value}” as the node id`,
  ignore_columns: (value) => `Leave out the column “${value}”`,
  categorical_columns: (value) => `Read “${value}” as categories`,
};

const NAMES = String.raw`params\.\w+|${Object.keys(TITLES).join("|")}`;
const AS_CODE = new RegExp(`\`(${NAMES})\``, "g");
// What is in quotes is the user's own text, and is matched only so that it is passed over.
const MENTION = new RegExp(
  String.raw`(?<!\w)(['"]).*?\1(?!\w)|\b(${NAMES})\b(?!\.\w)` +
    String.raw`(?:=(.+?)(?=[.,;](?: |$)| (?:or|and|to|if) |$)|(?<=split_by)(?: to)? '(\w+)')?`,
  "g",
);

export const optionTitle = (name) => TITLES[name] ?? words(name);

export function valueTitle(name, value) {
  if (["true", "false"].includes(String(value))) return String(value) === "true" ? "yes" : "no";
  return VALUES[name]?.[value] ?? value;
}

// "missing" and "header" are also plain words.
const isOption = (name, value) => name && (value || /[_.]|refit/.test(name));

function mentionText(whole, _, name, assigned, quoted) {
  if (!isOption(name, assigned)) return whole;
  const value = assigned ?? quoted;
  const joint = assigned || whole.includes(" to ") ? " to " : ": ";
  const title = `“${optionTitle(name.replace("params.", ""))}”`;
  return value ? `${title}${joint}“${valueTitle(name, value)}”` : title;
}

// Typing one name into that option would leave out every other feature.
const NAME_AS_FEATURE = /\b([Nn])ame (it|them) in feature_columns/;
const asRole = (_, initial, whom) =>
  `${initial === "N" ? "Give" : "give"} ${whom} the role Feature`;

// A field's path, then the validator's own words.
const EMPTY_LIST = /(?:\w+\.)*(\w+): \w+ should have at least 1 item[^.]*\./g;
const OUT_OF_RANGE = /(?:params\.|experiment\.)?(\w+): (?:Input|String) should /g;
const FOR_PROGRAMS = / (GET \/v1\/\S+ lists|To decide otherwise, send) [^.]*\./;

export const reworded = (message) =>
  message.replace(EMPTY_LIST, (_, name) => `Choose at least one of the ${name}.`)
    .replace(OUT_OF_RANGE, (_, name) => `“${optionTitle(name)}” should `)
    .replace(FOR_PROGRAMS, "")
    .replace(AS_CODE, "$1")
    .replace(NAME_AS_FEATURE, asRole)
    .replace(MENTION, mentionText);

/** The ways out that a refused upload names, as {label, name, value}; a value may be lacking. */
export function remediesIn(message) {
  const found = [...message.matchAll(MENTION)].filter(
    ([, , name, value]) => name in OF_UPLOADS && isOption(name, value),
  );
  const remedies = found.map(([, , name, value]) => {
    const set = `Set “${TITLES[name]}”`;
    const label = value && (ACTIONS[name]?.(value) ?? `${set} to “${valueTitle(name, value)}”`);
    return { label: label ?? `${set}…`, name, value };
  });
  return [...new Map(remedies.map((remedy) => [remedy.label, remedy])).values()];
}
