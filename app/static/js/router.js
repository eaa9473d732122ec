// Shows the view that the address names. A view is `async (page) => content`.

import { failure } from "./components/states.js";
import { fill } from "./dom.js";
import { speakOf } from "./vocabulary.js";

const main = document.querySelector("main");
let routes = [];
let visit = new AbortController();

export function startRouter(table) {
  routes = table;
  history.scrollRestoration = "manual";
  addEventListener("hashchange", () => show(true));
  // Noted before a link is followed, so that Back returns to the same place in a long table.
  addEventListener("click", () => history.replaceState({ scrollY }, ""), true);
  show(false);
}

export function navigate(address) {
  if (address === location.hash) return void reload();
  main.ariaBusy = "true";
  location.hash = address;
}

/** Records a view's own state, such as its filters, without drawing the view again. */
export const rewriteAddress = (address) => history.replaceState(history.state, "", address);

export const reload = () => show(false);

/** Shows another view in this one's place, so that Back does not return to it. */
export function redirect(address) {
  rewriteAddress(address);
  reload();
}

async function show(arriving) {
  visit.abort();
  visit = new AbortController();
  const { signal } = visit;
  const fail = (error) => signal.aborted || present(failure(error, reload), false);
  main.ariaBusy = "true";
  speakOf(null);
  try {
    const [, address, search] = /^#?\/?([^?]*?)\/?(?:\?(.*))?$/s.exec(location.hash);
    markSection(address.split("/")[0] || "graphs");
    const [view, params] = match(address);
    const content = await view({ params, query: new URLSearchParams(search), signal, fail });
    if (!signal.aborted) present(content, arriving);
  } catch (error) {
    fail(error);
  }
}

function match(address) {
  for (const [pattern, view] of routes) {
    const found = new RegExp(`^${pattern.replace(/:(\w+)/g, "(?<$1>[^/]+)")}$`).exec(address);
    if (!found) continue;
    const params = Object.entries(found.groups ?? {});
    return [view, Object.fromEntries(params.map(([name, text]) => [name, decode(text)]))];
  }
  throw Object.assign(new Error("The dashboard has no page at this address."), { status: 404 });
}

function decode(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function present(content, arriving) {
  const fromTab = document.activeElement?.closest(".tabs");
  fill(main, content).ariaBusy = null;
  document.title = `${main.querySelector("h1")?.textContent ?? "Dashboard"} · steadygraph`;
  // Where a page has one thing to start with, Enter does it.
  const start = main.querySelector("[data-start]");
  if (!arriving)
    return void (document.activeElement === document.body && start?.focus({ preventScroll: true }));
  const tab = fromTab && main.querySelector(".tabs [aria-current]");
  (tab || start || main).focus({ preventScroll: true });
  if (!tab) scrollTo(0, history.state?.scrollY ?? 0);
}

function markSection(section) {
  for (const link of document.querySelectorAll(".topbar nav a")) {
    link.ariaCurrent = link.hash === `#/${section}` ? "page" : null;
  }
}
