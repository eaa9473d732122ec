import { button } from "./buttons.js";
import { icon } from "./icons.js";
import { h } from "../dom.js";
import { count, plural } from "../format.js";

/** For lists whose cursor is the number of entries before the page. */
export function pager({ items, total, next_cursor: next }, { offset, size, noun }, turn) {
  const step = (label, enabled, cursor) =>
    Object.assign(
      button(label, () => turn(cursor), "small"),
      { disabled: !enabled },
    );
  return h(
    "div.row.spread.pager",
    h(
      "span.muted",
      { role: "status" },
      `${count(offset + 1)}–${count(offset + items.length)} of ${plural(total, noun)}`,
    ),
    h(
      "div.row",
      step([icon("left"), "Previous"], offset > 0, offset > size ? offset - size : null),
      step(["Next", icon("right")], next, next),
    ),
  );
}
