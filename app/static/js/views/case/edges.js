// Reading edge rows, whose columns are the user's own.

const MONEY = /amount|amt|value|sum\b|total|price|volume/i;

export const columnsOf = (rows) => [
  ...new Set(rows.flatMap(({ attributes }) => Object.keys(attributes))),
];

export const cellOf = ({ attributes }, name) =>
  Object.hasOwn(attributes, name) ? attributes[name] : null;

export const isNumeric = (rows, name) => rows.some((row) => typeof cellOf(row, name) === "number");

/** The column to show as an edge's size: one named like money, or the weight. Others may not add up. */
export function amountOf(rows, graph) {
  const numeric = columnsOf(rows).filter((name) => isNumeric(rows, name));
  const weight = graph.profile.columns.find(({ role }) => role === "weight")?.name;
  return numeric.find((name) => MONEY.test(name)) ?? numeric.find((name) => name === weight);
}
