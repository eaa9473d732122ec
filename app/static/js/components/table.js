import { h } from "../dom.js";
import { DASH, exact, moment } from "../format.js";
import { named, ownValue } from "./marks.js";

/**
 * A column is {title, cell(row, index), look, hint, sort}; a falsy or an empty one is left out.
 * `sorting` is {by, onSort}, with `by` as the API spells it: "-degree" is descending.
 */
export function table(label, allColumns, rows, { sorting, keyOf, look } = {}) {
  const isEmpty = (cell) => cell == null || cell === false || cell === DASH;
  const columns = allColumns.filter(Boolean)
    .map((column) => ({ ...column, cells: rows.map((row, index) => column.cell(row, index)) }))
    .filter(({ cells, sort }) => !cells.every(isEmpty) || (sort && sort === sorting?.by));
  function cell({ title, look: own, cells }, index) {
    const attributes = { class: own, "data-title": typeof title === "string" && title };
    return h("td", attributes, cells[index] ?? h("span.faint", DASH));
  }
  const line = (row, index) =>
    h("tr", { "data-key": keyOf?.(row) }, columns.map((column) => cell(column, index)));
  const head = h("thead", h("tr", columns.map((column) => heading(column, sorting))));
  const body = h("tbody", rows.map(line));
  return h("div.table-frame", h("table", { "aria-label": label, class: look }, head, body));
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

/** A column of sentences, which may wrap. */
export const sentences = (title, cell) => ({ title, look: "text", cell });

export const createdAt = (title) => ({
  title,
  look: "muted",
  cell: (row) => moment(row.created_at),
});

/** The name that opens a row. */
export const rowLink = (href, name) => h("a.strong", { href }, named(name));

/** A column for each of the first of the user's own, from `cellsOf(row)`, an object by name. */
export function ownColumns(rows, cellsOf, most, show = exact) {
  const cells = new Map(rows.map((row) => [row, new Map(Object.entries(cellsOf(row)))]));
  const names = new Set([...cells.values()].flatMap((own) => [...own.keys()]));
  return [...names].slice(0, most)
    .map((name) => ({
      name,
      title: named(name),
      look: rows.some((row) => typeof cells.get(row).get(name) === "number") && "number",
      cell: (row) => ownValue(cells.get(row).get(name), show),
    }));
}
