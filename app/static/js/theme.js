// Light or dark: the system's choice, unless the user has picked the other.

import { recall, remember } from "./storage.js";

const system = matchMedia("(prefers-color-scheme: dark)");
const systemTheme = () => (system.matches ? "dark" : "light");
let picked = recall("localStorage", "theme");

export function toggleTheme() {
  const next = (picked ?? systemTheme()) === "dark" ? "light" : "dark";
  picked = next === systemTheme() ? null : next;
  remember("localStorage", "theme", picked);
  apply();
}

function apply() {
  document.documentElement.dataset.theme = picked ?? systemTheme();
  dispatchEvent(new Event("themechange"));
}

/** The present value of a colour in theme.css, for plots, which cannot read the style sheet. */
export const themeColour = (name) =>
  getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

const SERIES = 10;

/** The colour of the n-th class or curve. None is red, which means suspect. */
export function seriesColour(index, resolve = (name) => `var(--${name})`) {
  if (index < 0) return resolve("faint");
  if (index < SERIES) return resolve(`series-${index}`);
  return `hsl(${30 + ((index * 113) % 290)}, 55%, ${42 + (index % 3) * 9}%)`;
}

system.addEventListener("change", apply);
apply();
