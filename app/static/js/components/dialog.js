import { h } from "../dom.js";

/** A modal form. Resolves to whether it was accepted. */
export function ask(title, acceptLabel, content, look = "primary", refusal = "Cancel") {
  const buttons = [
    h("button.button", { type: "button", onclick: () => dialog.close() }, refusal),
    h("button.button", { class: look, value: "accept" }, acceptLabel),
  ];
  const parts = [h("h2", title), content, h("div.row.end", buttons)];
  const dialog = h("dialog", { "aria-label": title }, h("form.stack", { method: "dialog" }, parts));
  document.body.append(dialog);
  dialog.showModal();
  // After Back, the question would seem to be about the page that is then shown.
  addEventListener("hashchange", () => dialog.close(), { once: true });
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "accept");
    });
  });
}

export const confirmDeletion = (thing, consequence) =>
  ask(`Delete ${thing}?`, "Delete", h("p.muted", consequence), "danger");
