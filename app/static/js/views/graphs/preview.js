// What a dry run found.

import { columns } from "../../components/layout.js";
import { notice, warnings } from "../../components/states.js";
import { h } from "../../dom.js";
import { plural } from "../../format.js";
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
  sampleCards(sample),
  columns(classesCard(profile), edgesCard(profile)),
];

export function previewOfAddition({ profile, warnings: repairs }, parent) {
  const added = (field, ...nouns) => plural(profile[field] - parent.profile[field], ...nouns);
  const growth = `${added("nodes", "node")}, ${added("edge_rows", "edge row")} and ${added("labelled", "label")}`;
  return [
    notice("info", `This adds ${growth}`, h("p", "The graph as it is now stays, with its results.")),
    profileStats(profile),
    warnings(repairs),
    columns(classesCard(profile), edgesCard(profile)),
  ];
}
