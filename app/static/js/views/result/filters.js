// The controls above a table of nodes: search, filters, and an export of what they leave.

import { download } from "../../api/files.js";
import { menu } from "../../components/buttons.js";
import { select } from "../../components/fields.js";
import { h } from "../../dom.js";
import { path } from "../../urls.js";

const TYPING_MS = 250;
const FORMATS = Object.entries({ csv: "CSV", parquet: "Parquet", jsonl: "JSON Lines" });

const pairs = (names) => names.map((name) => [name, name]);
const either = (yes, no) => [
  ["true", yes],
  ["false", no],
];

const choicesOf = ({ result, graph }) => ({
  type: ["Any type", pairs(typesOf(graph))],
  alert: ["Alert or not", either("Alerts", "Not alerts")],
  flagged: ["Flagged or not", either("Flagged", "Not flagged")],
  label: ["Any label", pairs(result.classes)],
  verdict: ["Any verdict", pairs(result.positive_class == null ? [] : result.classes)],
  prediction: ["Any prediction", pairs(result.kind === "detect" ? [] : result.classes)],
  split: ["Any split", pairs(["train", "val", "test"])],
});

/** One type tells nothing, so it counts as none. */
export function typesOf(graph) {
  const types = Object.keys(graph.profile.node_types);
  return types.length > 1 ? types : [];
}

export function filters(subject, names, options, change) {
  let timer = null;
  const oninput = ({ target }) => {
    clearTimeout(timer);
    const search = target.value.trim() || null;
    timer = setTimeout(() => subject.page.signal.aborted || change({ search }), TYPING_MS);
  };
  function choice(name) {
    const [any, values] = choicesOf(subject)[name];
    const onchange = ({ target }) => change({ [name]: target.value || null });
    const attributes = { "aria-label": `Filter by ${name}`, onchange };
    return values.length > 0 && select(attributes, [["", any], ...values], options[name]);
  }
  const search = {
    type: "search",
    placeholder: "Search ids",
    "aria-label": "Search ids",
    "aria-keyshortcuts": "/",
  };
  return [
    h("input", { ...search, value: options.search, maxlength: 1000, oninput }),
    names.map(choice),
  ];
}

/** `currentQuery()` is read at the click, so that the file has the rows on screen, of all pages. */
export function exportMenu(job, [label, entry], filename, currentQuery = () => ({})) {
  const query = (format) => ({ ...currentQuery(), cursor: null, format });
  const save = (format) => () =>
    download(path`jobs/${job.id}/export`, query(format), `${filename}.${format}`);
  return menu(label, FORMATS.map(([format, title]) => [`${entry} ${title}`, save(format)]));
}
