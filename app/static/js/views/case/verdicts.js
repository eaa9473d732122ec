// Giving a verdict with one key, and taking it back.

import { isReadOnly, send } from "../../api/index.js";
import { button, card, keyed, named, notice, warnings } from "../../components/index.js";
import { fill, h } from "../../dom.js";
import { moment } from "../../format.js";
import { navigate } from "../../router.js";
import { remember } from "../../storage.js";
import { path } from "../../urls.js";
import { classTitle } from "../../vocabulary.js";
import { className } from "../queue/expectation.js";
import { reviewerName } from "./claims.js";
import { decisionOf, loadLog } from "./log.js";

const MOST_KEYS = 9;
const MOST_NOTE_CHARACTERS = 2000;
const MOST_NAME_CHARACTERS = 200;
const RECENT_ENTRIES = 5;

/** This tab's verdicts, the last one last: each entry with {job, before, address, warnings}. */
const given = [];
/** What a colleague got ahead of, as {id, note}, until its case has been shown again. */
let refused = null;

/** The verdict on its way, which an undo must wait for. */
let sending = null;

/** Resolves to the new entry. If another verdict now stands, to null, and its case says so. */
async function record(job, item) {
  const items = [{ ...item, by: reviewerName() }];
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

/** `onward()` finds the address to open after a verdict; without one the page stays. */
export async function verdictCard({ page, job, result }, node, onward) {
  const load = async (query) =>
    (await loadLog(job.graph_id, page.signal, { id: node.id, ...query })).items;
  const history = h("ul.log");
  const showHistory = async () =>
    fill(history, (await load({ limit: RECENT_ENTRIES })).map(logLine(result.classes)));
  const [[last]] = await Promise.all([load({ limit: 1, note_only: false }), showHistory()]);
  const address = location.hash;
  if (isReadOnly()) {
    const refusal = h("p.muted", "This key is read-only. Verdicts need a full key.");
    return card({}, refusal, history);
  }
  const late = refused?.id === node.id && last && refused;
  refused = null;
  const standing = last?.label == null ? null : last;
  const field = (properties, onEnter) =>
    h("input", {
      ...properties,
      onkeydown({ key, isComposing, target }) {
        if (isComposing || !["Enter", "Escape"].includes(key)) return;
        target.closest("main").focus();
        if (key === "Enter") onEnter?.();
      },
    });
  async function saveNote() {
    if (!note.value.trim()) return;
    await record(job, { id: node.id, note: note.value.trim() });
    note.value = "";
    await showHistory();
  }
  const save = button("Save note", saveNote, "small");
  const ofNote = {
    "aria-label": "Note",
    "aria-keyshortcuts": "n",
    placeholder: "Add a note (n), then Enter",
    maxlength: MOST_NOTE_CHARACTERS,
    autocomplete: "off",
    value: late?.note || null,
  };
  const note = field(ofNote, () => save.click());
  const reviewer = field({
    "aria-label": "Your name",
    class: "reviewer",
    placeholder: "Your name",
    title: "Stored with your verdicts, unless your API key has a name.",
    maxlength: MOST_NAME_CHARACTERS,
    value: reviewerName(),
    oninput: () => remember("localStorage", "reviewer", reviewer.value.trim()),
  });
  let isDecided = false;
  async function decide(label) {
    // The page stays until the next one has loaded, and a second key must not overwrite the first.
    if (isDecided) return;
    isDecided = true;
    const replaces = standing?.entry ?? null;
    const item = { id: node.id, label, note: note.value.trim() || null, replaces };
    sending = record(job, item).then((added) => {
      if (added) given.push({ ...added, job, before: last, address });
      return added;
    });
    const added = await sending.catch((error) => {
      [isDecided, sending] = [false, null];
      throw error;
    });
    const next = added && label != null && !page.signal.aborted && (await onward?.());
    if (!added || !page.signal.aborted) navigate(next || address);
  }
  const classes = [...new Set([result.positive_class, ...result.classes])];
  const choice = (name, index) =>
    Object.assign(
      keyed(index < MOST_KEYS && `${index + 1}`, named(classTitle(name)), () => decide(name)),
      { ariaPressed: name === standing?.label },
    );
  return card(
    {},
    late && refusalNotice(last),
    h(
      "div.row.verdicts",
      { role: "group", "aria-label": "Verdict" },
      // Verdicts are on events, so a card or a merchant takes only notes.
      node.event === null ? h("h2", "Notes") : [h("h2", "Verdict"), classes.map(choice)],
      note,
      save,
      reviewer,
      standing && button("Withdraw", () => decide(null), "quiet"),
    ),
    history,
  );
}

const logLine = (classes) => (entry) =>
  h(
    "li",
    h("span.muted", moment(entry.created_at)),
    decisionOf(entry, classes),
    entry.by && h("span", "by ", named(entry.by)),
    entry.note && h("bdi.muted", entry.note),
  );

/** The last verdict that this tab gave in the job, with the way back to its case. */
export function undoNotice(job) {
  const latest = () => given.findLast((entry) => entry.job.id === job.id);
  const last = latest();
  if (!last || isReadOnly()) return null;
  async function undo() {
    await sending;
    if (!given.includes(last)) return;
    const undone = latest();
    const { id, entry, before, address } = undone;
    const added = await record(job, { id, label: before?.label ?? null, replaces: entry });
    given.splice(given.indexOf(undone), 1);
    // The verdict that came back may be undone in its turn, under its new entry.
    const restored = given.find((earlier) => earlier.entry === before?.entry);
    if (added && restored) restored.entry = added.entry;
    navigate(address);
  }
  const what = last.label == null ? " has no verdict now." : [" is ", className(last.label), "."];
  const line = h("p", { role: "status" }, "Recorded: ", named(last.id), what);
  const undoing = h("div.undo", line, keyed("u", "Undo", undo, "small"));
  return [notice("good", null, undoing), warnings(last.warnings)];
}
