// The table of nodes. The service sorts, filters and pages it; the address remembers how.

import { get } from "../../api/http.js";
import { button } from "../../components/buttons.js";
import { select } from "../../components/fields.js";
import { icon } from "../../components/icons.js";
import { card } from "../../components/layout.js";
import { named } from "../../components/marks.js";
import { empty, errorNotice } from "../../components/states.js";
import { table } from "../../components/table.js";
import { fill, h, keepingFocus } from "../../dom.js";
import { count, fixed, plural } from "../../format.js";
import { rewriteAddress } from "../../router.js";
import { path, to } from "../../urls.js";
import { fieldsFor, nodeColumns } from "./node-columns.js";

export const PAGE = 25;
const TYPING_MS = 250;
const OPTIONS = [
  "search",
  "flagged",
  "split",
  "label",
  "prediction",
  "neighbours_of",
  "sort",
  "cursor",
];

const LISTS = {
  suspects: {
    title: "Suspect nodes",
    base: { sort: "-anomaly_score" },
    fields: ["id", "anomaly_score", "reasons", "label", "prediction"],
    hint: ({ anomalies }) =>
      anomalies?.flagged
        ? `The most abnormal come first. Scores from ${fixed(anomalies.threshold, 2)} up are flagged, in red.`
        : "No node is abnormal enough to be flagged. These come closest.",
  },
  labels: {
    title: "Doubtful labels",
    base: { sort: "-label_suspicion", split: "train" },
    fields: ["id", "label_suspicion", "label", "suggested_label", "degree", "sample_weight"],
    hint: () => "Training nodes whose label fits their features and neighbours least come first.",
  },
  nodes: {
    title: "All nodes",
    base: {},
    fields: [
      "id",
      "anomaly_score",
      "label",
      "prediction",
      "confidence",
      "split",
      "degree",
      "beta",
      "residual",
      "sample_weight",
    ],
    hint: () => "Click a heading to sort by it.",
  },
};

/** The options of an address that the API's list of nodes takes. */
export const listOptions = (query) =>
  Object.fromEntries(
    OPTIONS.filter((name) => query.get(name)).map((name) => [name, query.get(name)]),
  );

export const listQuery = (tab, options) => ({ ...LISTS[tab]?.base, ...options });
export const listTitle = (tab) => LISTS[tab]?.title;

export const nodesTab =
  (tab) =>
  async ({ page, job, result }) => {
    const list = LISTS[tab];
    const body = h("div");
    let options = listOptions(page.query);
    let latest = null;

    async function change(changes) {
      options = { ...options, cursor: null, ...changes };
      rewriteAddress(to.job(job.id, tab, options));
      latest?.abort();
      latest = new AbortController();
      const signal = AbortSignal.any([page.signal, latest.signal]);
      body.ariaBusy = "true";
      try {
        const found = await get(path`jobs/${job.id}/nodes`, signal, {
          ...listQuery(tab, options),
          limit: PAGE,
        });
        keepingFocus(body, () => fill(body, found.items.length ? rows(found) : nothingFound()));
      } catch (error) {
        if (signal.aborted) return;
        fill(body, errorNotice("The nodes could not be listed", error));
      }
      body.ariaBusy = null;
    }

    function rows(found) {
      const offset = Number(options.cursor ?? 0);
      const linkTo = (node, index) =>
        to.node(job.id, node.id, { ...options, list: tab, cursor: offset + index });
      const rank = {
        title: "#",
        look: "shrink faint number rank",
        cell: (_, index) => count(offset + index + 1),
      };
      const columns = [
        rank,
        ...nodeColumns(result.classes, linkTo)(fieldsFor(result, list.fields)),
      ];
      const sorting = { by: listQuery(tab, options).sort, onSort: (sort) => change({ sort }) };
      const look = tab === "suspects" ? "linked stacking" : "linked";
      return [
        table(list.title, columns, found.items, { sorting, look }),
        pager(found, offset, turn),
      ];
    }

    async function turn(cursor) {
      await change({ cursor });
      if (body.getBoundingClientRect().top < 0) body.parentElement.scrollIntoView();
    }

    await change(options);
    const controls = filters(result, list.base, options, change, page.signal);
    const hint =
      options.neighbours_of == null
        ? list.hint(result)
        : [
            "Only the neighbours of ",
            named(options.neighbours_of),
            ". ",
            h("a", { href: to.job(job.id, tab) }, "Show all nodes"),
          ];
    return card({}, h("div.row.spread", h("p.muted", hint), controls), body);
  };

const nothingFound = () => empty("No node matches", "Change the search or the filters.");

/** The cursor of this list is the number of nodes before the page. */
function pager({ items, total, next_cursor: next }, offset, turn) {
  const step = (label, enabled, cursor) =>
    Object.assign(
      button(label, () => turn(cursor), "small"),
      { disabled: !enabled },
    );
  return h(
    "div.row.spread.pager",
    h(
      "span.muted",
      { role: "status" },
      `${count(offset + 1)}–${count(offset + items.length)} of ${plural(total, "node")}`,
    ),
    h(
      "div.row",
      step([icon("left"), "Previous"], offset > 0, offset > PAGE ? offset - PAGE : null),
      step(["Next", icon("right")], next, next),
    ),
  );
}

function filters(result, fixedOptions, options, change, signal) {
  let timer = null;
  const oninput = ({ target }) => {
    clearTimeout(timer);
    timer = setTimeout(() => signal.aborted || change({ search: target.value || null }), TYPING_MS);
  };
  const choice = (name, any, values) =>
    values.length > 0 &&
    !fixedOptions[name] &&
    select(
      {
        "aria-label": `Filter by ${name}`,
        onchange: ({ target }) => change({ [name]: target.value || null }),
      },
      [["", any], ...values],
      options[name],
    );
  const pairs = (names) => names.map((name) => [name, name]);
  const search = {
    type: "search",
    placeholder: "Search ids",
    "aria-label": "Search ids",
    "aria-keyshortcuts": "/",
  };
  return h(
    "div.row.filters",
    h("input", { ...search, value: options.search, maxlength: 1000, oninput }),
    choice("flagged", "Flagged or not", [
      ["true", "Flagged"],
      ["false", "Not flagged"],
    ]),
    choice("label", "Any label", pairs(result.classes)),
    choice("prediction", "Any prediction", pairs(result.kind === "detect" ? [] : result.classes)),
    !fixedOptions.sort && choice("split", "Any split", pairs(["train", "val", "test"])),
  );
}
