// What a graph holds. Shared by its page and the preview of an upload.

import {
  badge, barList, card, facts, named, numeric, sentences, stat, stats, table, twoLines,
} from "../../components/index.js";
import { h, present } from "../../dom.js";
import {
  count, largestFirst, number, percent, plural, several, share, words,
} from "../../format.js";
import { binnedCounts } from "../../plots/histogram.js";
import { classColour, classTitle, nouns } from "../../vocabulary.js";
import { roleTitle } from "./options.js";

const MOST_CLASSES = 12;
const ROLE_TONES = { feature: "", attribute: "", ignored: "warn" };

/** One class will do if there are unlabelled nodes to tell it from. */
export const defaultKind = ({ classes, labelled, nodes }) =>
  Object.keys(classes).length > 1 || (labelled > 0 && labelled < nodes) ? "train" : "detect";

function eventStats({ events, node_types: types, labelled }) {
  const spaces = Map.groupBy(Object.keys(events.entities), (name) => events.entities[name]);
  const different = ([space, names]) =>
    stat(named(names.join(" and ")), count(types[space]), "different ones");
  const rows = stat(
    words(nouns.nodes),
    count(types[events.noun]),
    `${count(labelled)} with a label`,
  );
  return stats(rows, [...spaces].map(different));
}

export function profileStats(profile) {
  if (profile.events) return eventStats(profile);
  const { nodes, isolated, directed, edges, features, labelled } = profile;
  const pairs = `${directed ? "directed" : "undirected"}, joining ${plural(edges, "pair")}`;
  const classes = plural(Object.keys(profile.classes).length, "class");
  return stats(
    stat(words(nouns.nodes), count(nodes), `${count(isolated)} with no ${nouns.edge}`),
    stat(words(several(nouns.edge)), count(profile.edge_rows), pairs),
    features > 0 && stat("Features", count(features), "as the model sees them"),
    stat("Labelled", count(labelled), `${share(labelled / nodes)}, in ${classes}`),
  );
}

export function classesCard({ classes, labelled, homophily, split }) {
  if (!labelled) return null;
  const names = Object.keys(classes);
  const [bars, cut] = largestBars(classes, (name) => classColour(name, names), classTitle);
  const parts = split && Object.entries(split).map(([part, nodes]) => `${count(nodes)} ${part}`);
  return card(
    { title: "Classes", hint: cut && `The ${cut}.` },
    bars,
    facts([
      homophily != null &&
        names.length > 1 && [
          "Like keeps to like",
          percent(homophily),
          `Homophily: links between labelled ${nouns.nodes} that stay in one class`,
        ],
      names.length === 1 && ["Training", "On known cases only", "The rest count as unknown"],
      ["Split", parts ? parts.join(" · ") : "Drawn for each job"],
    ]),
  );
}

export function edgesCard(profile) {
  if (profile.events) return null;
  const { directed, time_range: times, edge_types: edgeTypes, node_types: nodeTypes } = profile;
  const namesOf = (...roles) => [
    ...new Set(
      profile.columns.filter(({ table: side, role }) => side === "edges" && roles.includes(role))
        .map(({ name }) => name),
    ),
  ];
  const [details, [weight]] = [namesOf("weight", "attribute"), namesOf("weight")];
  const none = () => h("span.muted", "None");
  return card(
    { title: `What the ${several(nouns.edge)} say` },
    facts([
      ["Direction", directed ? "From source to target" : none()],
      ["Times", times ? `${timeText(times[0])} to ${timeText(times[1])}` : none()],
      ["Details to learn from", details.length ? named(details.join(", ")) : none()],
      profile.amount_column && ["Amount", named(profile.amount_column)],
      profile.currency_column && ["Currency", named(profile.currency_column)],
      weight && ["Weight", named(weight)],
    ]),
    typeBars("Types of edge", edgeTypes),
    typeBars("Types of node", nodeTypes),
  );
}

const timeText = (time) => (typeof time === "string" ? time.slice(0, 10) : String(time));

/** Bars for the largest of these counts by name, and words for the cut if any are left out. */
function largestBars(counts, colourOf, titleOf = String) {
  const all = largestFirst(counts);
  const bar = ([label, amount]) => [
    titleOf(label),
    amount / all[0][1],
    count(amount),
    colourOf?.(label),
  ];
  const cut = all.length > MOST_CLASSES && `${MOST_CLASSES} largest of ${count(all.length)}`;
  return [all.length > 0 && barList(all.slice(0, MOST_CLASSES).map(bar)), cut];
}

function typeBars(title, types) {
  const [bars, cut] = largestBars(types);
  return bars && [h("h3", title, cut && `: the ${cut}`), bars];
}

export function degreesCard({ degrees, components, largest_component: largest, nodes }) {
  if (!degrees) return null;
  const names = degrees.histogram.map(({ low, high }) =>
    low === high ? count(low) : `${count(low)}–${count(high)}`,
  );
  const { mean, median, max } = degrees;
  const hint = `Neighbours: mean ${number(mean)}, median ${number(median)}, highest ${count(max)}.`;
  const held = `The largest holds ${percent(largest / nodes)} of the ${nouns.nodes}`;
  return card(
    { title: "Connections", hint },
    binnedCounts("neighbours", names, degrees.histogram.map((bin) => bin.nodes)),
    facts([components != null && ["Connected groups", count(components), held]]),
  );
}

/** `role(column)` makes the role editable. */
export function columnsCard({ columns, column_count: total }, role) {
  if (!columns.length) return null;
  const roleBadge = (column) => badge(roleTitle(column), ROLE_TONES[column.role] ?? "info");
  const hint = present([
    role && "If a role is wrong, change it here.",
    total > columns.length && `These are the first ${columns.length} of ${count(total)}.`,
  ]).join(" ");
  const heading = ({ name, file, table: side }) =>
    twoLines(h("strong", named(name)), named(file || side));
  const parts = [
    { title: "Column", cell: heading },
    { title: "Role", cell: role ?? roleBadge },
    sentences("Read as", readAs),
    { title: "In the file", look: "muted", cell: ({ examples }) => named(examples.join(" · ")) },
    numeric("Missing", ({ missing }) => (missing ? count(missing) : null)),
  ];
  const look = columns.length > 25 && "capped";
  return card(
    { title: "How the columns were read", hint },
    table("Columns", parts, columns, { look }),
  );
}

function readAs({ kind, distinct, width, note }) {
  const type = present([
    kind,
    distinct && plural(distinct, "value"),
    width && `${count(width)} wide`,
  ]).join(", ");
  if (type) return twoLines(type, note);
  return note && h("span.muted", note);
}
