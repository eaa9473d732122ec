// What the page calls the nodes, edges and classes of the graph that it shows.

import { several } from "./format.js";
import { seriesColour } from "./theme.js";

const YES_OR_NO = /^(0|1|true|false|yes|no|y|n)$/i;
const SAYS_NOTHING = /^(label|class|target|y|flag|outcome|status)s?$/i;

/** `node` and `nodes` for what is ranked, and `edge` for a row between two of them. */
export const nouns = {};
let [wanted, column, isUnnamed] = [];

/** The columns that tie each row of a table of events to a card, a merchant and the like. */
export const entitiesOf = (profile) => Object.keys(profile?.events?.entities ?? {});

/** Call it once the page knows its graph, and the class that is looked for if there is one. */
export function speakOf(profile, positive) {
  const types = Object.keys(profile?.node_types ?? {});
  nouns.node = profile?.events?.noun ?? (types.length === 1 ? types[0] : "node");
  nouns.nodes = several(nouns.node);
  nouns.edge = profile?.amount_column && !profile.events ? "payment" : "edge";
  column = profile?.columns.find(({ role }) => role === "label")?.name;
  // A bare list of ids names no class, so the service calls it "positive".
  isUnnamed = Boolean(profile) && column == null && Object.keys(profile.classes).length < 2;
  wanted = positive ?? (isUnnamed ? "positive" : null);
}

/** Under `is_fraud`, 1 is "fraud" and 0 "not fraud". The rest beside "mule" is "not mule". */
export function classTitle(name) {
  if (wanted == null) return name;
  if (YES_OR_NO.test(name) && column && !SAYS_NOTHING.test(column)) {
    const quality = column.replace(/^([Ii]s|[Hh]as)([ _-]|(?=[A-Z]))/, "").replaceAll("_", " ");
    return /^[1ty]/i.test(name) ? quality : `not ${quality}`;
  }
  if (name === "positive" && isUnnamed) return "bad";
  const isRest = name === "negative" && name !== wanted && (isUnnamed || wanted !== "positive");
  return isRest ? `not ${classTitle(wanted)}` : name;
}

/** As in the drawings, the class that is looked for is red, and its one opposite green. */
export function classColour(name, classes) {
  if (name === wanted) return "var(--known)";
  return wanted != null && classes.length <= 2 ? "var(--cleared)" : seriesColour(classes.indexOf(name));
}

speakOf(null);
