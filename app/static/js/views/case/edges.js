// Reading edge rows, whose columns are the user's own.

export const cellOf = ({ attributes }, name) =>
  Object.hasOwn(attributes, name) ? attributes[name] : null;

/** What the page sums, as the models do: the amount or else the weight, by currency if any. */
export function amountOf(rows, { profile }) {
  const weight = profile.columns.find(({ role }) => role === "weight")?.name;
  const name = profile.amount_column ?? weight;
  if (name == null || !rows.some((row) => typeof cellOf(row, name) === "number")) return null;
  const unit = profile.currency_column;
  return {
    name,
    sizeOf: (row) => Math.abs(Number(cellOf(row, name)) || 0),
    currencyOf: (row) => (unit == null ? "" : String(cellOf(row, unit) ?? "")),
  };
}
