// The files of an upload, each with the form field that it is sent as.

import { iconButton } from "../../components/buttons.js";
import { select } from "../../components/fields.js";
import { icon } from "../../components/icons.js";
import { named } from "../../components/marks.js";
import { h } from "../../dom.js";
import { bytes } from "../../format.js";

const FIELDS = ["nodes", "edges", "features"];
const HEAD_BYTES = 4096;
const EDGE_NAME = /edge|link|relation|cites/i;
const NODE_NAME = /node|vertex|vertices|label|content/i;
const EDGE_START = /^(source|src|from|start)([ _]?(id|node))?$/i;

/** Entries of {file, field} for the old files and the new, which replace any of the same name. */
export async function withFiles(entries, added) {
  const kept = entries
    .map(({ file }) => file)
    .filter((file) => !added.some(({ name }) => name === file.name));
  const files = [...kept, ...added];
  if (files.length === 1) return [{ file: files[0], field: "file" }];
  const odds = await Promise.all(files.map(edgeOdds));
  const edges = files[odds.indexOf(Math.max(...odds))];
  const rest = files.filter((file) => file !== edges);
  const nodes = rest.find((file) => !/feat/i.test(file.name)) ?? rest[0];
  const entryOf = (file) => ({
    file,
    field: file === edges ? "edges" : file === nodes ? "nodes" : "features",
  });
  return files
    .map(entryOf)
    .sort((one, other) => FIELDS.indexOf(one.field) - FIELDS.indexOf(other.field));
}

/** Higher for a likelier edge table: by its name, then its header, then repeats in its first column. */
async function edgeOdds(file) {
  const head = await file
    .slice(0, HEAD_BYTES)
    .text()
    .catch(() => "");
  const [header = [], ...rows] = head
    .split(/\r?\n/)
    .filter(Boolean)
    .map((line) => line.split(/[,;\t|]/));
  const byName = Number(EDGE_NAME.test(file.name)) - Number(NODE_NAME.test(file.name));
  const byHeader = header.some((name) => EDGE_START.test(name.replace(/["':~]/g, "").trim()));
  const repeats = new Set(rows.map(([first]) => first)).size < rows.length;
  return 8 * byName + 4 * byHeader + 2 * repeats + 1 / (header.length + 1);
}

/** `onChange` gets the entries after a file is removed or given another part. */
export function fileList(entries, onChange) {
  function assign(entry, field) {
    const swapped = (other) => (other.field === field ? { ...other, field: entry.field } : other);
    onChange(entries.map((other) => (other === entry ? { ...entry, field } : swapped(other))));
  }
  const remove = async (entry) =>
    onChange(
      await withFiles(
        entries.filter((other) => other !== entry),
        [],
      ),
    );
  const parts = FIELDS.map((field) => [field, `The ${field}`]);
  const item = (entry) =>
    h(
      "li",
      icon("file"),
      h("strong", named(entry.file.name)),
      h("span.muted", bytes(entry.file.size)),
      entries.length > 1 &&
        select(
          {
            "aria-label": `What ${entry.file.name} holds`,
            onchange: ({ target }) => assign(entry, target.value),
          },
          parts,
          entry.field,
        ),
      iconButton("close", `Remove ${entry.file.name}`, () => remove(entry)),
    );
  return h("ul.files", entries.map(item));
}
