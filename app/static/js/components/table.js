import { h } from "../dom.js";
import { DASH } from "../format.js";

/**
 * A column is {title, cell(row, index), look, hint, sort}; a falsy or an empty one is left out.
 * `sorting` is {by, onSort}, with `by` as the API spells it: "-degree" is descending.
 */
export function table(label, allColumns, rows, { sorting, keyOf, look } = {}) {
  const isEmpty = (cell) => cell == null || cell === DASH;
  const columns = allColumns
    .filter(Boolean)
    .map((column) => ({ ...column, cells: rows.map((row, index) => column.cell(row, index)) }))
    .filter(({ cells, sort }) => !cells.every(isEmpty) || (sort && sort === sorting?.by));
  const line = (row, index) =>
    h(
      "tr",
      { "data-key": keyOf?.(row) },
      columns.map((column) =>
        h(
          "td",
          { class: column.look, "data-title": typeof column.title === "string" && column.title },
          column.cells[index] ?? h("span.faint", DASH),
        ),
      ),
    );
  return h(
    "div.table-frame",
    h(
      "table",
      { "aria-label": label, class: look },
      h(
        "thead",
        h(
          "tr",
          columns.map((column) => heading(column, sorting)),
        ),
      ),
      h("tbody", rows.map(line)),
    ),
  );
}

function heading({ title, look, hint, sort }, sorting) {
  const attributes = { scope: "col", class: look, title: hint };
  if (!sort || !sorting) return h("th", attributes, title);
  const field = sort.replace("-", "");
  const order = { [field]: "ascending", [`-${field}`]: "descending" }[sorting.by];
  const next = { ascending: `-${field}`, descending: field }[order] ?? sort;
  const control = h("button", { type: "button", onclick: () => sorting.onSort(next) }, title);
  return h("th", { ...attributes, "aria-sort": order }, control);
}

/** A column of figures, which are set to the right. */
export const numeric = (title, cell, hint) => ({ title, look: "number", cell, hint });

/** A name with a quieter second line. */
export const twoLines = (first, second) =>
  h("div.two-lines", h("span", first), second && h("small", second));
