import { h } from "../dom.js";
import { reworded } from "../wording.js";
import { icon } from "./icons.js";

const TOAST_MS = 12_000;

/** A button whose action may take a while or fail. It takes no second click meanwhile. */
export const button = (label, action, look = "") =>
  h("button.button", { type: "button", class: look, onclick: guarded(action) }, label);

/** A button that a key presses too. */
export function keyed(key, label, action, look) {
  const control = button([label, key && h("kbd", { "aria-hidden": "true" }, key)], action, look);
  return Object.assign(control, { ariaKeyShortcuts: key || null });
}

export const iconButton = (name, label, onclick) =>
  h(
    "button.button.quiet.square",
    { type: "button", title: label, "aria-label": label, onclick },
    icon(name),
  );

export const linkButton = (label, href, look = "") => h("a.button", { href, class: look }, label);

/** A form whose submit button runs `action`. `onError` shows a failure. */
export function form(action, onError, ...children) {
  const submit = guarded(action, onError, (event) => event.submitter ?? event.currentTarget);
  const element = h("form.stack", { onsubmit: submit }, children);
  // The browser can point at an invalid field only if it is in sight.
  element.addEventListener("invalid", ({ target }) => unfold(target), true);
  return element;
}

export function unfold(control) {
  const section = control.parentElement.closest("details");
  if (!section) return;
  section.open = true;
  unfold(section);
}

function guarded(action, onError = toast, controlOf = (event) => event.currentTarget) {
  return async (event) => {
    event.preventDefault();
    const control = controlOf(event);
    // Not `disabled`, which would drop the keyboard's focus.
    if (control.ariaBusy) return;
    control.ariaBusy = "true";
    try {
      await action();
    } catch (error) {
      if (error.name !== "AbortError") onError(error);
    } finally {
      control.ariaBusy = null;
    }
  };
}

export function toast(error) {
  const dismiss = () => message.remove();
  const message = h(
    "div.toast",
    icon("alert"),
    h("p", reworded(error.message)),
    iconButton("close", "Dismiss", dismiss),
  );
  document.querySelector("#toasts").append(message);
  setTimeout(dismiss, TOAST_MS);
}

/** A button that opens a short list of [text, action], and is busy while the action runs. */
export function menu(label, entries) {
  const opener = h("summary.button", label);
  function close() {
    list.open = false;
    opener.focus();
    return opener;
  }
  const item = ([text, action]) =>
    h("button.button.quiet", { type: "button", onclick: guarded(action, toast, close) }, text);
  const list = h("details.menu", opener, h("div", entries.map(item)));
  list.addEventListener("focusout", (event) => {
    if (event.relatedTarget && !list.contains(event.relatedTarget)) list.open = false;
  });
  list.addEventListener("keydown", (event) => event.key === "Escape" && close());
  return list;
}
