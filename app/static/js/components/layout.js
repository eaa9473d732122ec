// The parts that pages are made of.

import { h, present } from "../dom.js";

/** `trail` lists [label, address] from the top down; `facts` go in a line under the title. */
export function pageHeader({ trail = [], title, badges, facts = [], actions }) {
  const crumbs = trail.map(([label, href]) => h("a", { href }, label));
  const byline = present(facts).map((fact) => h("span", fact));
  const heading = [
    crumbs.length > 0 && h("nav.trail", { "aria-label": "Breadcrumbs" }, crumbs),
    h("div.row", h("h1", title), badges),
    byline.length > 0 && h("p.byline", byline),
  ];
  return h("header.page-header", h("div", heading), actions && h("div.row", actions));
}

export const card = ({ title, hint, aside }, ...content) =>
  h(
    "section.card",
    { "aria-label": title },
    title && h("header", h("div", h("h2", title), hint && h("p.muted", hint)), aside),
    content,
  );

export const columns = (...cards) => present(cards).length > 0 && h("div.columns", cards);

export const stats = (...tiles) => h("div.stats", tiles);

export function stat(label, value, note, href, tone) {
  const content = [h("span", label), h("strong", value), h("small", note)];
  return h(href ? "a.stat" : "div.stat", { href, class: tone }, content);
}

/** Rows of [name, value, explanation]. A falsy row is left out. */
export function facts(rows) {
  const line = ([name, value, hint]) =>
    h("div", h("dt", name, hint && h("small", hint)), h("dd", value));
  return h("dl.facts", rows.filter(Boolean).map(line));
}

/** Links of which one is current. Entries are [label, address, isCurrent]. */
export function tabs(label, entries, look = "underlined") {
  const link = ([text, href, current]) => h("a", { href, "aria-current": current && "page" }, text);
  return h("nav.tabs", { "aria-label": label, class: look }, entries.map(link));
}

export const disclosure = (summary, open, ...content) =>
  h("details.disclosure", { open }, h("summary", summary), h("div.stack", content));

export const listItems = (entries) => entries.map((entry) => h("li", entry));
