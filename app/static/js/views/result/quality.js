// How well the model classifies, beside plain GCN.

import { card, columns, facts, tabs } from "../../components/layout.js";
import { classChip } from "../../components/marks.js";
import { notice } from "../../components/states.js";
import { table, twoLines } from "../../components/table.js";
import { h } from "../../dom.js";
import { count, fixed, percent, plural, signed } from "../../format.js";
import { to } from "../../urls.js";
import { baselineOf } from "./baseline.js";
import { confusion } from "./confusion.js";

const SPLITS = { test: "Test", val: "Validation", train: "Training" };
const three = (value) => fixed(value, 3);
const points = (gap) => `${signed(100 * gap, 1)} points`;
const thousandths = (gap) => signed(gap, 3);

export const METRICS = [
  {
    key: "accuracy",
    title: "Accuracy",
    hint: "Share predicted right",
    show: percent,
    gap: points,
    best: Math.max,
  },
  {
    key: "macro_f1",
    title: "Macro F1",
    hint: "Every class counts the same",
    show: three,
    gap: thousandths,
    best: Math.max,
  },
  {
    key: "auroc",
    title: "AUROC",
    hint: "Ranking; guessing gives 0.5",
    show: three,
    gap: thousandths,
    best: Math.max,
  },
  {
    key: "auprc",
    title: "AUPRC",
    hint: "Average precision",
    show: three,
    gap: thousandths,
    best: Math.max,
  },
  {
    key: "calibration_error",
    title: "Calibration error",
    hint: "Lower is better",
    show: three,
    gap: thousandths,
    best: Math.min,
  },
];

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
    h(
      "div.row",
      tabs("Split", links, "pills"),
      h("span.muted", plural(own.nodes, "node")),
    ),
    result.warnings
      .filter(({ code }) => code === "positives_only")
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

export const metricsTable = (own, baseline) =>
  table(
    "Metrics",
    [
      { title: "Metric", cell: ({ title, hint }) => twoLines(title, hint) },
      { title: "This model", look: "number", cell: ({ key, show }) => h("strong", show(own[key])) },
      baseline && {
        title: "Plain GCN",
        look: "number",
        cell: ({ key, show }) => show(baseline[key]),
      },
      baseline && {
        title: "Difference",
        look: "number",
        cell: (metric) => difference(metric, own, baseline),
      },
    ],
    METRICS.filter(({ key }) => own[key] != null),
  );

function difference({ key, gap, best }, own, baseline) {
  if (baseline[key] == null) return null;
  const text = gap(own[key] - baseline[key]);
  const tone = best(own[key], baseline[key]) === own[key] ? "better" : "worse";
  return h("span", { class: text.startsWith("±") ? "muted" : tone }, text);
}

function rareClass({ positive_class: name, base_rate: rate, precision_at_k: tops }) {
  if (name == null) return null;
  const hint = ["How many nodes are labelled ", h("strong", h("bdi", name)), "."];
  return card(
    { title: "Finding the positive class", hint },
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
  const column = (title, key, show) => ({
    title,
    look: "number",
    cell: (name) => show(figures.get(name)[key]),
  });
  return table(
    "By class",
    [
      { title: "Class", cell: (name) => classChip(name, classes) },
      column("Precision", "precision", three),
      column("Recall", "recall", three),
      column("F1", "f1", three),
      column("Nodes", "support", count),
    ],
    [...new Set([...classes, ...figures.keys()])].filter((name) => figures.has(name)),
    { look: "capped" },
  );
}
