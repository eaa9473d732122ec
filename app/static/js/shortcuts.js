// An element offers a one-key shortcut by naming it in aria-keyshortcuts.
// Keys take turns: each waits until the one before has had its whole effect, such as a new page.

import { toast } from "./components/buttons.js";
import { navigate } from "./router.js";

const CHECK_MS = 20;
const outage = document.querySelector("#outage");
let [turn, waiting, previous] = [Promise.resolve(), 0, ""];

const isBusy = () =>
  document.querySelector("main[aria-busy], .verdicts [aria-busy], [aria-keyshortcuts][aria-busy]");
const targetOf = (key) => document.querySelector(`[aria-keyshortcuts="${CSS.escape(key)}"]`);
const isVerdict = (key) => /^\d$/.test(key);

function press(key) {
  const field = document.activeElement;
  // The key before may have opened the note, and then this one belongs to its text.
  if (field.matches("input")) {
    if (key !== "Enter") return document.execCommand("insertText", false, key);
    return field.dispatchEvent(new KeyboardEvent("keydown", { key }));
  }
  const target = targetOf(key);
  target?.focus();
  return target?.hash ? navigate(target.hash) : target?.click();
}

async function pressInTurn(key, isDoubled) {
  while (isBusy() && outage.hidden) await new Promise((done) => setTimeout(done, CHECK_MS));
  if (isDoubled && !document.activeElement.matches("input")) {
    toast(new Error(`The next case had not been shown, so the key ${key} decided nothing.`));
  } else if (!isBusy()) press(key);
}

export function onShortcut(event) {
  const { key } = event;
  if (event.target.closest(waiting ? "dialog" : "dialog, input, select, textarea")) return;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const mustWait = waiting > 0 || isBusy();
  if (mustWait ? key.length > 1 && !(waiting && key === "Enter") : !targetOf(key)) return;
  event.preventDefault();
  // A key that is held down, or bounces, must not decide cases that nobody has seen.
  if (event.repeat && (mustWait || targetOf(key).matches("button"))) return;
  const isDoubled = isVerdict(key) && isVerdict(previous);
  previous = key;
  if (!mustWait) return void press(key);
  waiting += 1;
  turn = turn.then(() => pressInTurn(key, isDoubled)).finally(() => (waiting -= 1));
}
