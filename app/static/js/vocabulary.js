// What the page calls the nodes, edges and classes of the graph that it shows.

import { plural, several } from "./format.js";
import { seriesColour } from "./theme.js";

const YES_OR_NO = /^(0|1|true|false|yes|no|y|n)$/i;
const IS_OR_HAS = /^([Ii]s|[Hh]as)([ _-]|(?=[A-Z]))/;
const SAYS_NOTHING = /^(label|class|target|y|flag|outcome|status)s?$/i;

/** `node` and `nodes` for what is ranked, and `edge` for a row between two of them. */
export const nouns = {};
let [wanted, column, isUnnamed, isYesOrNo, spaces] = [];

/** The columns that tie each row of a table of events to a card, a merchant and the like. */
export const entitiesOf = (profile) => Object.keys(profile?.events?.entities ?? {});

function nounsOf({ events, amount_column: amount, node_types: typed = {} }) {
  const types = Object.keys(typed);
  const unnamed = amount && !types.length ? "account" : "node";
  const node = events?.noun ?? (types.length === 1 ? types[0] : unnamed);
  return { node, nodes: several(node), edge: amount && !events ? "payment" : "edge" };
}

/** Call it once the page knows its graph, and the class that is looked for if there is one. */
export function speakOf(profile, positive) {
  Object.assign(nouns, nounsOf(profile ?? {}));
  column = profile?.columns.find(({ role }) => role === "label")?.name;
  spaces = Object.values(profile?.events?.entities ?? {});
  isYesOrNo = Object.keys(profile?.classes ?? {}).every((name) => YES_OR_NO.test(name));
  // A bare list of ids names no class, so the service calls it "positive".
  isUnnamed = Boolean(profile) && column == null && Object.keys(profile.classes).length < 2;
  wanted = positive ?? (isUnnamed ? "positive" : null);
}

/** Under `is_fraud`, 1 is "fraud" and 0 "not fraud". The rest beside "mule" is "not mule". */
export function classTitle(name) {
  const namesIt = column && (wanted == null ? IS_OR_HAS.test(column) : !SAYS_NOTHING.test(column));
  if (namesIt && isYesOrNo && YES_OR_NO.test(name)) {
    const quality = column.replace(IS_OR_HAS, "").replaceAll("_", " ");
    return /^[1ty]/i.test(name) ? quality : `not ${quality}`;
  }
  if (wanted == null) return name;
  if (name === "positive" && isUnnamed) return "bad";
  const isRest = name === "negative" && name !== wanted && (isUnnamed || wanted !== "positive");
  return isRest ? `not ${classTitle(wanted)}` : name;
}

/** An entity's id is its column, a colon, and the cell. */
export const entityValue = (id) => id.slice(id.indexOf(":") + 1);

export const isEntity = (id) => spaces.some((space) => id.startsWith(`${space}:`));

export const idTitle = (id) => (isEntity(id) ? id.replace(":", " ") : id);

/** A sentence of the service, with the graph's own word for a node. What is quoted stays. */
export const inOwnWords = (text) =>
  text?.replace(/(?<!\w)'.*?'(?!\w)|(?<!\ba )\bnodes?\b/g, (word) => nouns[word] ?? word);

/** Such as "20,942 payments", or "1,500 accounts, 9,950 payments"; with `before`, those added. */
export function sizeOf(profile, before) {
  const { node, edge } = nounsOf(profile);
  const part = (pick, noun) => plural(pick(profile) - (before ? pick(before) : 0), noun);
  if (profile.events) return part((one) => one.node_types[node], node);
  return `${part((one) => one.nodes, node)}, ${part((one) => one.edge_rows, edge)}`;
}

/** As in the drawings, the class that is looked for is red, and its one opposite green. */
export function classColour(name, classes) {
  if (name === wanted) return "var(--known)";
  return wanted != null && classes.length <= 2
    ? "var(--cleared)"
    : seriesColour(classes.indexOf(name));
}

speakOf(null);
