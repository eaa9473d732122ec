import { fill, h, keepingFocus } from "../dom.js";
import { pager } from "./pager.js";
import { empty } from "./states.js";

/**
 * A list that the service pages. `load(query)` resolves to a page, and `draw(items, query, change)`
 * shows it. `change(options)` asks again from the start.
 */
export async function paged(load, draw, { noun, ...start }) {
  const element = h("div.stack");
  let query = start;
  async function change(changes) {
    const asked = (query = { ...query, cursor: null, ...changes });
    const found = await load(asked);
    if (asked !== query) return null;
    const place = { offset: Number(query.cursor ?? 0), size: query.limit, noun };
    const pages = found.total > found.items.length && pager(found, place, (cursor) => change({ cursor }));
    const content = found.total ? [draw(found.items, query, change), pages] : empty(`No ${noun} to show`);
    keepingFocus(element, () => fill(element, content));
    return found.total;
  }
  const total = await change({});
  return { element, change, query: () => query, total };
}
