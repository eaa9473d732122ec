// With a read-only key, what would change something is shown but switched off.

import { isReadOnly } from "../api/key.js";
import { h } from "../dom.js";

export const READ_ONLY = "This key is read-only. Enter a full key to change things.";

/** `control` is a button, link or field that leads to a change. Call it after a request. */
export function writing(control) {
  if (!isReadOnly()) return control;
  const off = control.matches("a")
    ? h("button", { class: control.className }, control.text)
    : control;
  return Object.assign(off, { disabled: true, title: READ_ONLY });
}
