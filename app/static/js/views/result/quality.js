// How well the model classifies, beside plain GCN.

import {
  card, classChip, columns, facts, notice, numeric, table, tabs, twoLines,
} from "../../components/index.js";
import { h } from "../../dom.js";
import { count, percent, plural, words } from "../../format.js";
import { METRICS, SCORE, difference } from "../../measures.js";
import { to } from "../../urls.js";
import { classTitle, nouns } from "../../vocabulary.js";
import { baselineOf } from "./baseline.js";
import { confusion } from "./confusion.js";

const SPLITS = { test: "Test", val: "Validation", train: "Training" };

export async function qualityTab({ page, job, result }) {
  const baseline = await baselineOf(job, result, page.signal);
  const offered = Object.keys(SPLITS).filter((name) => result.metrics[name]);
  const split = offered.find((name) => name === page.query.get("split")) ?? offered[0];
  const own = result.metrics[split];
  const links = offered.map((name) => [
    SPLITS[name],
    to.job(job.id, "quality", { split: name }),
    name === split,
  ]);
  // Unlabelled nodes stand in for the other class, and have no label or split to be listed by.
  const isListed = (label) => !result.positives_only || label === result.positive_class;
  const nodesOf = (label, prediction) =>
    isListed(label) && to.job(job.id, "nodes", { split, label, prediction });
  return [
    h("div.row", tabs("Split", links, "pills"), h("span.muted", plural(own.nodes, nouns.node))),
    result.warnings.filter(({ code }) => code === "positives_only")
      .map(({ message }) => notice("info", null, h("p", message))),
    columns(
      card(
        { title: "Metrics", aside: baseline.offer },
        metricsTable(own, baseline.metrics?.[split]),
      ),
      h("div.stack", card({ title: "By class" }, classTable(own, result.classes)), rareClass(own)),
    ),
    confusion(own.confusion_matrix, result.classes, nodesOf),
  ];
}

export function metricsTable(own, baseline) {
  const columns = [
    { title: "Metric", cell: ([, { title, hint }]) => twoLines(title, hint) },
    numeric("This model", ([key, { show }]) => h("strong", show(own[key]))),
    baseline && numeric("Plain GCN", ([key, { show }]) => show(baseline[key])),
    baseline && numeric("Difference", ([key, how]) => difference(how, own[key], baseline[key])),
  ];
  const measured = Object.entries(METRICS).filter(([key]) => own[key] != null);
  return table("Metrics", columns, measured);
}

function rareClass({ positive_class: name, base_rate: rate, precision_at_k: tops }) {
  if (name == null) return null;
  const hint = [
    `How many ${nouns.nodes} are labelled `,
    h("strong", h("bdi", classTitle(name))),
    ".",
  ];
  return card(
    { title: `Finding ${classTitle(name)}`, hint },
    facts([
      ["Among all", percent(rate), "The AUPRC of guessing"],
      ...Object.entries(tops ?? {}).map(([k, precision]) => [
        `Among the ${count(Number(k))} likeliest`,
        percent(precision),
      ]),
    ]),
  );
}

function classTable(own, classes) {
  const figures = new Map(Object.entries(own.per_class));
  const column = (title, key, { show } = SCORE) =>
    numeric(title, (name) => show(figures.get(name)[key]));
  return table(
    "By class",
    [
      { title: "Class", cell: (name) => classChip(name, classes) },
      column("Precision", "precision"),
      column("Recall", "recall"),
      column("F1", "f1"),
      column(words(nouns.nodes), "support", { show: count }),
    ],
    [...new Set([...classes, ...figures.keys()])].filter((name) => figures.has(name)),
    { look: "capped" },
  );
}
