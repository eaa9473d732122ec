// A list that the service pages. Its cursor is the number of entries before the page.

import { fill, h, keepingFocus } from "../dom.js";
import { count, plural, several } from "../format.js";
import { button } from "./buttons.js";
import { icon } from "./icons.js";
import { empty, errorNotice } from "./states.js";

/**
 * `load(query, signal)` resolves to a page, and `draw(items, view)` shows it. The view has the
 * `query`, its `signal`, and `sorting` for a table. `change(options)` asks again from the start.
 */
export async function paged(page, load, draw, { noun, nothing, ...start }) {
  const element = h("div.stack");
  let [query, latest] = [start, null];

  async function change(changes) {
    query = { ...query, cursor: null, ...changes };
    latest?.abort();
    latest = new AbortController();
    const signal = AbortSignal.any([page.signal, latest.signal]);
    element.ariaBusy = "true";
    try {
      const found = await load(query, signal);
      // Verdicts shorten a list, so a remembered page may be gone.
      if (!found.items.length && query.cursor) return await change({});
      const sorting = { by: query.sort, onSort: (sort) => change({ sort }) };
      const content = found.items.length
        ? [draw(found.items, { query, signal, sorting }), pager(found, query, noun, turn)]
        : empty(nothing ?? `No ${several(noun)} to show`);
      keepingFocus(element, () => fill(element, content));
      return found.total;
    } catch (error) {
      return signal.aborted || fill(element, errorNotice("This list could not be loaded", error));
    } finally {
      if (!signal.aborted) element.ariaBusy = null;
    }
  }

  async function turn(cursor) {
    await change({ cursor });
    if (element.getBoundingClientRect().top < 0) element.parentElement.scrollIntoView();
  }

  const isEmpty = (await change(start)) === 0;
  return { element, change, query: () => query, isEmpty };
}

function pager({ items, total, next_cursor: next }, { cursor, limit }, noun, turn) {
  const offset = Number(cursor ?? 0);
  const step = (label, disabled, target) =>
    Object.assign(button(label, () => turn(target), "small"), { disabled });
  const place = `${count(offset + 1)}–${count(offset + items.length)} of ${plural(total, noun)}`;
  const steps = [
    step([icon("left"), "Previous"], !offset, offset > limit ? offset - limit : null),
    step(["Next", icon("right")], !next, next),
  ];
  const status = h("span.muted", { role: "status" }, place);
  return h("div.row.spread.pager", status, total > items.length && h("div.row", steps));
}
