// What a dry run found.

import { card, columns } from "../../components/layout.js";
import { labelled } from "../../components/fields.js";
import { notice, warnings } from "../../components/states.js";
import { h } from "../../dom.js";
import { plural } from "../../format.js";
import { nouns } from "../../vocabulary.js";
import { optionTitle, valueTitle } from "../../wording.js";
import { classesCard, columnsCard, edgesCard, profileStats } from "./profile.js";
import { sampleCards } from "./sample.js";

const NO_LABELS =
  "If a column holds classes, set its role to Label, or drop a list of known bad ids. " +
  "Without either, nodes are ranked by how abnormal they look.";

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
  tables.map(({ title, columns: names }) =>
    card(
      { title: `Columns of ${title}`, hint: "Say what a column is, and the files are read again." },
      h("div.fields.dense", names.map((name) => labelled(name, role(name, title)))),
    ),
  );

export function previewOfAddition({ profile, sample, warnings: repairs }, parent) {
  const added = (pick, noun) => plural(pick(profile) - pick(parent.profile), noun);
  const things = profile.events
    ? added(({ node_types: types }) => types[nouns.node], nouns.node)
    : `${added((one) => one.nodes, nouns.node)}, ${added((one) => one.edge_rows, nouns.edge)}`;
  const inherited = Object.entries(parent.profile.options).map(
    ([name, value]) => `“${optionTitle(name)}”: ${[valueTitle(name, value)].flat().join(", ")}`,
  );
  return [
    notice(
      "info",
      `This adds ${things} and ${added((one) => one.labelled, "label")}`,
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
