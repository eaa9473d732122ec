// Giving a verdict with one key, and taking it back.

import { get, send } from "../../api/http.js";
import { isReadOnly } from "../../api/key.js";
import { button } from "../../components/buttons.js";
import { card } from "../../components/layout.js";
import { classChip, named } from "../../components/marks.js";
import { notice } from "../../components/states.js";
import { h } from "../../dom.js";
import { moment } from "../../format.js";
import { navigate, reload } from "../../router.js";
import { path } from "../../urls.js";
import { className } from "../queue/expectation.js";

const MOST_KEYS = 9;
const MOST_NOTE_CHARACTERS = 2000;
const RECENT_ENTRIES = 3;

/** This tab's verdicts, the last one last: {job, id, label, before, address}. */
const given = [];

const record = (job, item) =>
  send("POST", path`graphs/${job.graph_id}/verdicts`, { items: [item] });

const goTo = (address) => (address === location.hash ? reload() : navigate(address));

function keyed(key, label, action, look) {
  const control = button([label, key && h("kbd", { "aria-hidden": "true" }, key)], action, look);
  return Object.assign(control, { ariaKeyShortcuts: key || null });
}

/** `onward` is the address to open after a verdict; without one the page stays. */
export async function verdictCard({ page, job, result }, node, onward) {
  const log = await recentEntries(job, node, page.signal);
  const history = log.length > 0 && h("ul.log", log.map(logLine(result.classes)));
  if (isReadOnly()) {
    const refusal = h("p.muted", "This key is read-only. Verdicts need a full key.");
    return card({}, refusal, history);
  }
  const note = h("input", {
    "aria-label": "Note",
    "aria-keyshortcuts": "n",
    placeholder: "Add a note (n), then Enter",
    maxlength: MOST_NOTE_CHARACTERS,
    autocomplete: "off",
    onkeydown: ({ key, isComposing }) =>
      ["Enter", "Escape"].includes(key) && !isComposing && note.closest("main").focus(),
  });
  let isDecided = false;
  async function decide(label) {
    // The page stays until the next one has loaded, and a second key must not overwrite the first.
    if (isDecided || page.signal.aborted) return;
    isDecided = true;
    const address = location.hash;
    try {
      await record(job, { id: node.id, label, note: note.value.trim() || null });
    } catch (error) {
      isDecided = false;
      throw error;
    }
    given.push({ job, id: node.id, label, before: node.verdict, address });
    if (!page.signal.aborted) await goTo((label != null && onward) || address);
  }
  const classes = [...new Set([result.positive_class, ...result.classes])];
  const choice = (name, index) =>
    keyed(
      index < MOST_KEYS && `${index + 1}`,
      named(name),
      () => decide(name),
      index ? "" : "danger",
    );
  return card(
    {},
    h(
      "div.row.verdicts",
      { role: "group", "aria-label": "Verdict" },
      h("h2", "Verdict"),
      classes.map(choice),
      note,
      node.verdict != null && button("Withdraw", () => decide(null), "quiet"),
    ),
    history,
  );
}

async function recentEntries(job, { id }, signal) {
  const load = (cursor) =>
    get(path`graphs/${job.graph_id}/verdicts`, signal, { id, limit: RECENT_ENTRIES, cursor });
  const { items, total } = await load(null);
  return (total > items.length ? (await load(total - RECENT_ENTRIES)).items : items).toReversed();
}

const logLine =
  (classes) =>
  ({ label, note, created_at: time }) =>
    h(
      "li",
      h("span.muted", moment(time)),
      classChip(label, classes) ?? h("span", "Withdrawn"),
      note && h("bdi.muted", note),
    );

/** The last verdict that this tab gave in the job, with the way back to its case. */
export function undoNotice(job) {
  const last = given.findLast((entry) => entry.job.id === job.id);
  if (!last || isReadOnly()) return null;
  async function undo() {
    if (!given.includes(last)) return;
    await record(job, { id: last.id, label: last.before });
    given.splice(given.indexOf(last), 1);
    await goTo(last.address);
  }
  const what = last.label == null ? " has no verdict now." : [" is ", className(last.label), "."];
  const line = h("p", { role: "status" }, "Recorded: ", named(last.id), what);
  return notice("good", null, h("div.undo", line, keyed("u", "Undo", undo, "small")));
}
