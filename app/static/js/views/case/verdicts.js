// Giving a verdict with one key, and taking it back.

import { get, send } from "../../api/http.js";
import { isReadOnly } from "../../api/key.js";
import { button } from "../../components/buttons.js";
import { card } from "../../components/layout.js";
import { classChip, named } from "../../components/marks.js";
import { notice, warnings } from "../../components/states.js";
import { h } from "../../dom.js";
import { moment } from "../../format.js";
import { navigate, reload } from "../../router.js";
import { recall, remember } from "../../storage.js";
import { path } from "../../urls.js";
import { className } from "../queue/expectation.js";

const MOST_KEYS = 9;
const MOST_NOTE_CHARACTERS = 2000;
const MOST_NAME_CHARACTERS = 200;
const RECENT_ENTRIES = 3;

/** This tab's verdicts, the last one last: each entry with {job, before, address, warnings}. */
const given = [];
/** What a colleague got ahead of, as {id, note}, until its case has been shown again. */
let refused = null;

const goTo = (address) => (address === location.hash ? reload() : navigate(address));

/** Resolves to the new entry. If another verdict now stands, to null, and its case says so. */
async function record(job, item) {
  const items = [{ ...item, by: recall("localStorage", "reviewer") }];
  try {
    const added = await send("POST", path`graphs/${job.graph_id}/verdicts`, { items });
    return { ...added.items[0], warnings: added.warnings };
  } catch (error) {
    if (error.code !== "verdict_changed") throw error;
    refused = item;
    return null;
  }
}

function refusalNotice({ label, by, created_at: time }) {
  const what = label == null ? "The verdict was withdrawn" : ["It is ", className(label)];
  const outcome = "Yours was not stored. To overrule theirs, decide again.";
  const title = [by ? named(by) : "Someone else", " decided first"];
  return notice("bad", title, h("p", what, ` since ${moment(time)}. ${outcome}`));
}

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
  const late = refused?.id === node.id && log[0] && refused;
  refused = null;
  const standing = log[0]?.label == null ? null : log[0];
  const field = (properties) =>
    h("input", {
      ...properties,
      onkeydown: ({ key, isComposing, target }) =>
        ["Enter", "Escape"].includes(key) && !isComposing && target.closest("main").focus(),
    });
  const note = field({
    "aria-label": "Note",
    "aria-keyshortcuts": "n",
    placeholder: "Add a note (n), then Enter",
    maxlength: MOST_NOTE_CHARACTERS,
    autocomplete: "off",
    value: late?.note || null,
  });
  const reviewer = field({
    "aria-label": "Your name",
    class: "reviewer",
    placeholder: "Your name",
    title: "Stored with your verdicts, unless your API key has a name.",
    maxlength: MOST_NAME_CHARACTERS,
    value: recall("localStorage", "reviewer"),
    oninput: () => remember("localStorage", "reviewer", reviewer.value.trim()),
  });
  let isDecided = false;
  async function decide(label) {
    // The page stays until the next one has loaded, and a second key must not overwrite the first.
    if (isDecided || page.signal.aborted) return;
    isDecided = true;
    const address = location.hash;
    const replaces = standing?.entry ?? null;
    const item = { id: node.id, label, note: note.value.trim() || null, replaces };
    const added = await record(job, item).catch((error) => {
      isDecided = false;
      throw error;
    });
    if (added) given.push({ ...added, job, before: log[0], address });
    if (!added || !page.signal.aborted) await goTo((added && label != null && onward) || address);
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
    late && refusalNotice(log[0]),
    h(
      "div.row.verdicts",
      { role: "group", "aria-label": "Verdict" },
      h("h2", "Verdict"),
      classes.map(choice),
      note,
      reviewer,
      standing && button("Withdraw", () => decide(null), "quiet"),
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
  ({ label, by, note, created_at: time }) =>
    h(
      "li",
      h("span.muted", moment(time)),
      classChip(label, classes) ?? h("span", "Withdrawn"),
      by && h("span", "by ", named(by)),
      note && h("bdi.muted", note),
    );

/** The last verdict that this tab gave in the job, with the way back to its case. */
export function undoNotice(job) {
  const last = given.findLast((entry) => entry.job.id === job.id);
  if (!last || isReadOnly()) return null;
  async function undo() {
    if (!given.includes(last)) return;
    const { id, entry, before, address } = last;
    const added = await record(job, { id, label: before?.label ?? null, replaces: entry });
    given.splice(given.indexOf(last), 1);
    // The verdict that came back may be undone in its turn, under its new entry.
    const restored = given.find((earlier) => earlier.entry === before?.entry);
    if (added && restored) restored.entry = added.entry;
    await goTo(address);
  }
  const what = last.label == null ? " has no verdict now." : [" is ", className(last.label), "."];
  const line = h("p", { role: "status" }, "Recorded: ", named(last.id), what);
  const undoing = h("div.undo", line, keyed("u", "Undo", undo, "small"));
  return [notice("good", null, undoing), warnings(last.warnings)];
}
