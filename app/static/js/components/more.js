// Lists of graphs, jobs and models grow on request. The length is part of the address.

import { h } from "../dom.js";
import { count } from "../format.js";
import { reload, rewriteAddress } from "../router.js";
import { button } from "./buttons.js";

const STEP = 50;
const MOST = 10_000;

export const pageLimit = (page) => page.query.get("limit") ?? STEP;

export function showMore({ items, total }, addressOf) {
  if (items.length >= total) return null;
  const extend = () => {
    rewriteAddress(addressOf(Math.min(2 * items.length, MOST)));
    return reload();
  };
  return h(
    "div.row.spread.pager",
    h("span.muted", `The newest ${count(items.length)} of ${count(total)}`),
    items.length < MOST && button("Show more", extend),
  );
}
