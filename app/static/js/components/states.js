// What is shown in place of data, or beside it.

import { h } from "../dom.js";
import { reworded } from "../wording.js";
import { button, linkButton } from "./buttons.js";
import { icon } from "./icons.js";

const ICONS = { info: "info", good: "check", warn: "alert", bad: "alert" };

export const notice = (tone, title, ...content) =>
  h(
    "div.notice",
    { class: tone, role: tone === "bad" ? "alert" : null },
    icon(ICONS[tone]),
    h("div", title && h("strong", title), content),
  );

export const errorNotice = (title, error, ...rest) =>
  notice("bad", title, h("p", prose(error.message)), rest);

export const warnings = (messages) =>
  messages.length > 0 &&
  notice("warn", null, h("ul", messages.map(({ message }) => h("li", prose(message)))));

export const empty = (title, text, ...actions) =>
  h("div.empty", h("h2", title), text && h("p", text), actions.length > 0 && h("div.row", actions));

export const emptyCard = (...content) => h("section.card", empty(...content));

const FAILURES = { 401: "An API key is needed", 403: "Not allowed", 404: "Not found" };

/** A whole page that could not be shown. */
export function failure(error, retry) {
  if (error.status === undefined) console.error(error);
  const action =
    error.status === 404
      ? linkButton("Back to the start", "#/")
      : button(error.status === 401 ? "Enter a key" : "Try again", retry, "primary");
  const title = FAILURES[error.status] ?? "This page could not be shown";
  return h(
    "div.card.empty",
    { role: "alert" },
    h("h1", title),
    h("p", prose(error.message)),
    action,
  );
}

/** A text of the API, in the words of the page. It marks names with backticks. */
export const prose = (text = "") =>
  reworded(text).split(/`([^`]+)`/).map((part, index) => (index % 2 ? h("code", part) : part));

export const progressBar = (fraction, label) =>
  h("progress", { max: 1, value: fraction, "aria-label": label });
