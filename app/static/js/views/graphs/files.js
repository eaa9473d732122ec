// The files of an upload, each with the form field that it is sent as. The service sorts `file`.

import { ask, icon, iconButton, named, select } from "../../components/index.js";
import { h, present } from "../../dom.js";
import { bytes, several } from "../../format.js";

const PARTS = [
  ["events", "Payments or other events"],
  ["nodes", "Nodes"],
  ["edges", "Edges between accounts"],
  ["labels", "Labels or known bad ids"],
  ["features", "Features"],
];

/** Entries of {file, field}. Where a name is taken, the user says whether both files stay. */
export async function withFiles(entries, added) {
  const byName = new Map(entries.map((entry) => [entry.file.name, entry]));
  for (let file of added) {
    const { name } = file;
    const question = h("p", "A file called ", named(name), " is already here.");
    if (
      byName.has(name) &&
      !(await ask("Replace it?", "Replace", question, "primary", "Keep both"))
    ) {
      for (let copy = 2; byName.has(file.name); copy += 1) {
        file = new File([file], name.replace(/(?=\.|$)/, ` (${copy})`));
      }
    }
    byName.set(file.name, { file, field: byName.get(file.name)?.field ?? "file" });
  }
  return [...byName.values()];
}

/** `onChange` gets the entries after a file is removed or given another part. */
export function fileList(entries, profile, onChange) {
  function item(entry) {
    const { name, size } = entry.file;
    const onchange = ({ target }) =>
      onChange(
        entries.map((other) => (other === entry ? { ...entry, field: target.value } : other)),
      );
    const parts = [["file", automatic(entry, profile)], ...PARTS];
    return h(
      "li",
      icon("file"),
      h("strong", named(name)),
      h("span.muted", bytes(size)),
      select({ "aria-label": `What ${name} holds`, onchange }, parts, entry.field),
      iconButton("close", `Remove ${name}`, () => onChange(entries.filter((one) => one !== entry))),
    );
  }
  return h("ul.files", entries.map(item));
}

/** A choice for each sheet. `chosen` and what `onChange` gets are the option `sheets`. */
export function sheetList(sheets, chosen = [], onChange) {
  function item(name) {
    const own = chosen.find((entry) => entry.slice(0, entry.lastIndexOf(":")) === name);
    const onchange = ({ target }) =>
      onChange(present([chosen.filter((entry) => entry !== own), target.value]));
    const parts = [...PARTS, ["ignored", "Left out"]].map(([part, text]) => [
      `${name}:${part}`,
      text,
    ]);
    const choice = select(
      { "aria-label": `What the sheet ${name} holds`, onchange },
      [["", "Automatic"], ...parts],
      own,
    );
    return h("li", h("span.muted", "Sheet"), h("strong", named(name)), choice);
  }
  return sheets.length > 1 && h("ul.files", sheets.map(item));
}

const LABEL_ROLES = ["id", "label", "label_time", "selection", "remark"];

function automatic({ file, field }, profile) {
  const own = (profile?.columns ?? []).filter((column) => column.file.includes(file.name));
  const onlyLabels = profile?.labelled && own.every(({ role }) => LABEL_ROLES.includes(role));
  if (field === "file" && own.some(({ role }) => role === "entity")) {
    return `Automatic: ${several(profile.events.noun)}`;
  }
  const parts = onlyLabels ? ["labels"] : [...new Set(own.map(({ table }) => table))];
  return own.length && field === "file" ? `Automatic: ${parts.join(" and ")}` : "Automatic";
}
