// What a dry run found.

import {
  card, columns, named, notice, sentences, table, warnings,
} from "../../components/index.js";
import { h } from "../../dom.js";
import { plural } from "../../format.js";
import { sizeOf } from "../../vocabulary.js";
import { optionTitle, valueTitle } from "../../wording.js";
import { classesCard, columnsCard, edgesCard, profileStats } from "./profile.js";
import { sampleCards } from "./sample.js";

const NO_LABELS =
  "If a column holds classes, set its role to Label, or drop a list of known bad ids. " +
  "Without either, the ranking is by how abnormal the values look.";

/** `role(column)` makes the control for a column's role. */
export const previewOf = ({ profile, sample, warnings: repairs }, role) => [
  profileStats(profile),
  warnings(repairs),
  !profile.labelled && notice("info", "No labels were found", h("p", NO_LABELS)),
  columnsCard(profile, role),
  sampleCards(sample, profile),
  columns(classesCard(profile), edgesCard(profile)),
];

/** `role(name, title)` makes the control for a column of the table with that title. */
export const previewOfRefusal = (tables, role) =>
  tables.map(({ title, columns: names, examples }) => {
    const parts = [
      { title: "Column", cell: (name) => h("strong", named(name)) },
      { title: "Role", cell: (name) => role(name, title) },
      sentences("In the file", (_, index) => examples && named(examples[index].join(" · "))),
    ];
    const hint = "Say what a column is, and the files are read again.";
    return card(
      { title: `Columns of ${title}`, hint },
      table(title, parts, names, { look: "capped" }),
    );
  });

export function previewOfAddition({ profile, sample, warnings: repairs }, parent) {
  const labels = plural(profile.labelled - parent.profile.labelled, "label");
  const inherited = Object.entries(parent.profile.options).map(
    ([name, value]) => `“${optionTitle(name)}”: ${[valueTitle(name, value)].flat().join(", ")}`,
  );
  return [
    notice(
      "info",
      `This adds ${sizeOf(profile, parent.profile)} and ${labels}`,
      h("p", "The graph as it is now stays, with its results."),
      inherited.length > 0 && h("p", `The files are read as before, with ${inherited.join("; ")}.`),
    ),
    warnings(repairs),
    sampleCards(sample, profile, "New"),
    columnsCard(profile),
    profileStats(profile),
    columns(classesCard(profile), edgesCard(profile)),
  ];
}
