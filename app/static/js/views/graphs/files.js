// The files of an upload, each with the form field that it is sent as. The service sorts `file`.

import { iconButton } from "../../components/buttons.js";
import { select } from "../../components/fields.js";
import { icon } from "../../components/icons.js";
import { named } from "../../components/marks.js";
import { h } from "../../dom.js";
import { bytes, moment } from "../../format.js";

const PARTS = [
  ["nodes", "Nodes"],
  ["edges", "Edges or transactions"],
  ["labels", "Labels or known bad ids"],
  ["features", "Features"],
];
const SUFFIXES = /(\.[a-z][a-z\d]{0,6})+$/i;
const COMMON_WORD = /^(nodes?|edges?|links?|vertices|features?|labels?|targets?|graph|data|\d{1,2})$/i;

/** Entries of {file, field}. A new file takes the place of one of the same name. */
export function withFiles(entries, added) {
  const byName = new Map(entries.map((entry) => [entry.file.name, entry]));
  for (const file of added) {
    byName.set(file.name, { file, field: byName.get(file.name)?.field ?? "file" });
  }
  return [...byName.values()];
}

/** `read` is the service's name for the graph: the one in the file, or else the first file's. */
export function suggestedName(entries, read) {
  const files = entries.map(({ file }) => file).sort((one, other) => other.size - one.size);
  if (read && !files.some(({ name }) => name.startsWith(read))) return read;
  const telling = ({ name }) =>
    name
      .replace(SUFFIXES, "")
      .split(/[\s_.]+|-(?!\d)/)
      .filter((word) => word && !COMMON_WORD.test(word))
      .join(" ");
  return files.map(telling).find(Boolean)?.slice(0, 200) ?? `Graph of ${moment(Date.now())}`;
}

/** `onChange` gets the entries after a file is removed or given another part. */
export function fileList(entries, profile, onChange) {
  const assign = (entry, field) =>
    onChange(entries.map((other) => (other === entry ? { ...entry, field } : other)));
  const item = (entry) =>
    h(
      "li",
      icon("file"),
      h("strong", named(entry.file.name)),
      h("span.muted", bytes(entry.file.size)),
      select(
        {
          "aria-label": `What ${entry.file.name} holds`,
          onchange: ({ target }) => assign(entry, target.value),
        },
        [["file", automatic(entry, profile)], ...PARTS],
        entry.field,
      ),
      iconButton("close", `Remove ${entry.file.name}`, () =>
        onChange(entries.filter((other) => other !== entry)),
      ),
    );
  return h("ul.files", entries.map(item));
}

const LABEL_ROLES = ["id", "label", "label_time", "selection", "remark"];

function automatic({ file, field }, profile) {
  const own = (profile?.columns ?? []).filter((column) => column.file.includes(file.name));
  const onlyLabels = profile?.labelled && own.every(({ role }) => LABEL_ROLES.includes(role));
  const parts = onlyLabels ? ["labels"] : [...new Set(own.map(({ table }) => table))];
  return own.length && field === "file" ? `Automatic: ${parts.join(" and ")}` : "Automatic";
}
