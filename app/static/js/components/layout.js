// The parts that pages are made of.

import { h, present } from "../dom.js";

/** `trail` lists [label, address] from the top down; `facts` go in a line under the title. */
export const pageHeader = ({ trail = [], title, badges, facts = [], actions }) =>
  h(
    "header.page-header",
    h(
      "div",
      trail.length > 0 &&
        h(
          "nav.trail",
          { "aria-label": "Breadcrumbs" },
          trail.map(([label, href]) => h("a", { href }, label)),
        ),
      h("div.row", h("h1", title), badges),
      facts.length > 0 &&
        h(
          "p.byline",
          present(facts).map((fact) => h("span", fact)),
        ),
    ),
    actions && h("div.row", actions),
  );

export const card = ({ title, hint, aside }, ...content) =>
  h(
    "section.card",
    { "aria-label": title },
    title && h("header", h("div", h("h2", title), hint && h("p.muted", hint)), aside),
    content,
  );

export const columns = (...cards) => present(cards).length > 0 && h("div.columns", cards);

export const stats = (...tiles) => h("div.stats", tiles);

export const stat = ({ label, value, note, tone, href }) =>
  h(
    href ? "a.stat" : "div.stat",
    { href, class: tone },
    h("span", label),
    h("strong", value),
    h("small", note),
  );

/** Rows of [name, value, explanation]. A falsy row is left out. */
export const facts = (rows) =>
  h(
    "dl.facts",
    rows
      .filter(Boolean)
      .map(([name, value, hint]) =>
        h("div", h("dt", name, hint && h("small", hint)), h("dd", value)),
      ),
  );

/** Links of which one is current. Entries are [label, address, isCurrent]. */
export const tabs = (label, entries, look = "underlined") =>
  h(
    "nav.tabs",
    { "aria-label": label, class: look },
    entries.map(([text, href, current]) =>
      h("a", { href, "aria-current": current && "page" }, text),
    ),
  );

export const disclosure = (summary, open, ...content) =>
  h("details.disclosure", { open }, h("summary", summary), h("div.stack", content));
