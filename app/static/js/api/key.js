// The API key: where it is kept, and the dialog that asks for it.

import { ask } from "../components/dialog.js";
import { h } from "../dom.js";
import { recall, remember } from "../storage.js";

let key = recall("sessionStorage", "key") ?? recall("localStorage", "key");
let asking = null;

export const currentKey = () => key;

const otherTabs = new BroadcastChannel("steadygraph.key");

function keep(given, lasts) {
  key = given;
  remember("sessionStorage", "key", lasts ? null : key);
  remember("localStorage", "key", lasts ? key : null);
}

/** A key that is forgotten in one tab is forgotten in all. */
export const onKeyForgotten = (then) => (otherTabs.onmessage = () => key && (keep(null), then()));

const readOnlyMark = document.querySelector("#read-only");

/** Known from the first answer on, since every answer to a read-only key says so. */
export const isReadOnly = () => !readOnlyMark.hidden;

export const noteAccess = (headers) => (readOnlyMark.hidden = !headers.has("X-Read-Only"));

export function authorization() {
  // A header holds bytes, and the service reads them as UTF-8.
  const bytes = key && String.fromCharCode(...new TextEncoder().encode(key));
  return key ? { Authorization: `Bearer ${bytes}` } : {};
}

/** Resolves to whether the key changed. Requests that are refused together share one dialog. */
export function askForKey(reason) {
  asking ??= showDialog(reason).finally(() => (asking = null));
  return asking;
}

async function showDialog(reason) {
  const input = h("input", { type: "password", autocomplete: "off", autofocus: true });
  const lasting = h("input", { type: "checkbox", checked: Boolean(recall("localStorage", "key")) });
  const forget = h("input", { type: "checkbox" });
  const state = key
    ? "A key is in use. Leave this empty to keep it."
    : "One is needed only if the service was started with keys.";
  const saved = await ask("API key", "Save", [
    h("p.muted", reason ?? state),
    h("label.field", h("span", "Key"), input),
    h("label.check", lasting, "Remember it after this tab closes"),
    key && h("label.check", forget, "Forget it, in every tab"),
  ]);
  if (!saved) return false;
  const before = key;
  keep(forget.checked ? null : input.value.trim() || key, lasting.checked);
  if (forget.checked) otherTabs.postMessage("forget");
  return key !== before;
}
