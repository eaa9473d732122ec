// What a graph holds. Shared by its page and the preview of an upload.

import { card, facts, stat, stats } from "../../components/layout.js";
import { badge, barList, named } from "../../components/marks.js";
import { table, twoLines } from "../../components/table.js";
import { h, present } from "../../dom.js";
import { count, number, percent, plural, share } from "../../format.js";
import { binnedCounts } from "../../plots/histogram.js";
import { seriesColour } from "../../theme.js";
import { roleTitle } from "./options.js";

const MOST_CLASSES = 12;
const ROLE_TONES = { feature: "", ignored: "warn" };

export const defaultKind = (profile) =>
  Object.keys(profile.classes).length > 1 ? "train" : "detect";

export const profileStats = (profile) =>
  stats(
    stat({
      label: "Nodes",
      value: count(profile.nodes),
      note: `${count(profile.isolated)} without an edge`,
    }),
    stat({
      label: "Edges",
      value: count(profile.edges),
      note: profile.weighted ? "undirected, weighted" : "undirected",
    }),
    stat({
      label: "Features",
      value: count(profile.features),
      note: profile.structural_features ? "made from the edges" : "as the model sees them",
    }),
    stat({
      label: "Labelled",
      value: count(profile.labelled),
      note: `${share(profile.labelled / profile.nodes)}, in ${plural(Object.keys(profile.classes).length, "class", "classes")}`,
    }),
  );

export function classesCard({ classes, labelled, homophily, split }) {
  if (!labelled) return null;
  const all = Object.entries(classes).map(([label, nodes], index) => ({
    label,
    nodes,
    colour: seriesColour(index),
  }));
  const largest = all.sort((one, other) => other.nodes - one.nodes).slice(0, MOST_CLASSES);
  const rows = largest.map(({ nodes, ...row }) => ({
    ...row,
    fraction: nodes / largest[0].nodes,
    text: count(nodes),
  }));
  const parts = split && Object.entries(split).map(([part, nodes]) => `${count(nodes)} ${part}`);
  return card(
    {
      title: "Classes",
      hint: all.length > rows.length && `The ${rows.length} largest of ${count(all.length)}.`,
    },
    barList(rows),
    facts([
      homophily != null && [
        "Homophily",
        percent(homophily),
        "Edges between labelled nodes that stay in one class",
      ],
      ["Split", parts ? parts.join(" · ") : "Drawn for each job"],
    ]),
  );
}

export function degreesCard({ degrees, components, largest_component: largest, nodes }) {
  if (!degrees) return null;
  const names = degrees.histogram.map(({ low, high }) =>
    low === high ? count(low) : `${count(low)}–${count(high)}`,
  );
  return card(
    {
      title: "Connections",
      hint: `Mean degree ${number(degrees.mean)}, median ${number(degrees.median)}, highest ${count(degrees.max)}.`,
    },
    binnedCounts(
      "neighbours",
      names,
      degrees.histogram.map((bin) => bin.nodes),
    ),
    components != null &&
      facts([
        [
          "Connected components",
          count(components),
          `The largest holds ${percent(largest / nodes)} of the nodes`,
        ],
      ]),
  );
}

/** `role(column)` makes the role editable. */
export function columnsCard({ columns, column_count: total }, role) {
  if (!columns.length) return null;
  const roleBadge = (column) => badge(roleTitle(column.role), ROLE_TONES[column.role] ?? "info");
  const hint = present([
    role && "If a role is wrong, change it here.",
    total > columns.length && `These are the first ${columns.length} of ${count(total)}.`,
  ]).join(" ");
  return card(
    { title: "How the columns were read", hint },
    table(
      "Columns",
      [
        {
          title: "Column",
          cell: (column) =>
            twoLines(h("strong", named(column.name)), named(column.file || column.table)),
        },
        { title: "Role", cell: role ?? roleBadge },
        { title: "Read as", look: "text", cell: readAs },
        { title: "Examples", look: "muted", cell: ({ examples }) => named(examples.join(", ")) },
        {
          title: "Missing",
          look: "number",
          cell: ({ missing }) => (missing ? count(missing) : null),
        },
      ],
      columns,
      { look: columns.length > 25 && "capped" },
    ),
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
