// The controls above a table of nodes: search, filters, and an export of what they leave.

import { download } from "../../api/index.js";
import { menu, select } from "../../components/index.js";
import { h } from "../../dom.js";
import { path } from "../../urls.js";
import { classTitle, entitiesOf } from "../../vocabulary.js";

const TYPING_MS = 250;
const FORMATS = Object.entries({ csv: "CSV", parquet: "Parquet", jsonl: "JSON Lines" });

const pairs = (names) => names.map((name) => [name, name]);
const classPairs = (names) => names.map((name) => [name, classTitle(name)]);
const either = (yes, no) => [["true", yes], ["false", no]];

const choicesOf = ({ result, graph }) => ({
  type: ["Any type", pairs(typesOf(graph))],
  alert: ["Alert or not", [["true", "Alerts"], ["new", "New alerts"]]],
  flagged: ["Flagged or not", either("Flagged", "Not flagged")],
  label: ["Any label", classPairs(result.classes)],
  verdict: ["Any verdict", classPairs(result.positive_class == null ? [] : result.classes)],
  prediction: ["Any prediction", classPairs(result.kind === "detect" ? [] : result.classes)],
  split: ["Any split", pairs(["train", "val", "test"])],
});

/** One type tells nothing, so it counts as none. Lists of events hold only events. */
export function typesOf(graph) {
  const types = Object.keys(graph.profile.node_types);
  return types.length > 1 && !entitiesOf(graph.profile).length ? types : [];
}

export function searchField({ signal }, label, value, onSearch) {
  let timer = null;
  const oninput = ({ target }) => {
    clearTimeout(timer);
    timer = setTimeout(() => signal.aborted || onSearch(target.value.trim() || null), TYPING_MS);
  };
  const names = { placeholder: label, "aria-label": label, "aria-keyshortcuts": "/" };
  return h("input", { type: "search", ...names, value, maxlength: 1000, oninput });
}

export function filters(subject, names, options, change) {
  function choice(name) {
    const [any, values] = choicesOf(subject)[name];
    const onchange = ({ target }) => change({ [name]: target.value || null });
    const attributes = { "aria-label": `Filter by ${name}`, onchange };
    return values.length > 0 && select(attributes, [["", any], ...values], options[name]);
  }
  const search = (text) => change({ search: text });
  return [searchField(subject.page, "Search ids", options.search, search), names.map(choice)];
}

/** `currentQuery()` is read at the click, so that the file has the rows on screen, of all pages. */
export function exportMenu(job, [label, entry], currentQuery = () => ({}), route = "export") {
  const query = (format) => ({ ...currentQuery(), cursor: null, format });
  const save = (format) => () => download(path`jobs/${job.id}/${route}`, query(format));
  return menu(label, FORMATS.map(([format, title]) => [`${entry} ${title}`, save(format)]));
}
