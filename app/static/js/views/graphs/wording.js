// The service's messages name its options. Here they get the words of the page.

const TITLES = {
  id_column: "Node id",
  label_column: "Label",
  split_column: "Split",
  type_column: "Node type",
  time_column: "Node time",
  source_column: "Edge source",
  target_column: "Edge target",
  weight_column: "Edge weight",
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
  first_row: "Number of the first row",
  header: "First row has names",
  encoding: "Text encoding",
  decimal: "Decimal mark",
  day_first: "Day before month",
  allow_repeat: "Add repeated rows",
};
const VALUES = {
  unknown_nodes: { error: "refuse", drop: "leave them out", create: "add the nodes" },
  missing: { impute: "fill in", error: "refuse" },
  layout: { edge_list: "an edge a row", adjacency_list: "a node a row", adjacency_matrix: "matrix" },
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

// What is in quotes is the user's own text, and is matched only so that it is passed over.
const MENTION = new RegExp(
  String.raw`(?<!\w)(['"]).*?\1(?!\w)|\b(${Object.keys(TITLES).join("|")})\b(?!\.\w)` +
    String.raw`(?:=(.+?)(?=[.,;](?: |$)| (?:or|and|to|if) |$))?`,
  "g",
);

export const optionTitle = (name) => TITLES[name];

export function valueTitle(name, value) {
  if (["true", "false"].includes(String(value))) return String(value) === "true" ? "yes" : "no";
  return VALUES[name]?.[value] ?? value;
}

// "missing" and "header" are also plain words.
const isOption = (name, value) => name && (value || name.includes("_"));

const mentionText = (whole, _, name, value) =>
  isOption(name, value)
    ? `“${TITLES[name]}”${value ? ` to “${valueTitle(name, value)}”` : ""}`
    : whole;

// Typing one name into that option would leave out every other feature.
const NAME_AS_FEATURE = /\b([Nn])ame (it|them) in feature_columns/;
const asRole = (_, initial, whom) => `${initial === "N" ? "Give" : "give"} ${whom} the role Feature`;

export const reworded = ({ message }) => ({
  message: message.replace(NAME_AS_FEATURE, asRole).replace(MENTION, mentionText),
});

/** The ways out that a message names, as {label, name, value}. The user is to give a lacking value. */
export function remediesIn(message) {
  const found = [...message.matchAll(MENTION)].filter(([, , name, value]) => isOption(name, value));
  const remedies = found.map(([, , name, value]) => {
    const set = `Set “${TITLES[name]}”`;
    const label = value && (ACTIONS[name]?.(value) ?? `${set} to “${valueTitle(name, value)}”`);
    return { label: label ?? `${set}…`, name, value };
  });
  return [...new Map(remedies.map((remedy) => [remedy.label, remedy])).values()];
}
