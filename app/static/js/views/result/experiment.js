// An experiment: its findings, then models by conditions as a plot and a table.

import {
  card, facts, labelled, listItems, named, numeric, prose, select, sentences, table, twoLines,
} from "../../components/index.js";
import { fill, h } from "../../dom.js";
import { number } from "../../format.js";
import { METRICS, SCORE } from "../../measures.js";
import { estimatesPlot } from "../../plots/estimates.js";
import { rewriteAddress } from "../../router.js";
import { to } from "../../urls.js";

const AMOUNT = {
  show: number,
  spread: number,
  gap: (value) => `${value < 0 ? "−" : "+"}${number(Math.abs(value))}`,
};

const FIGURES = new Map([
  ...Object.entries(METRICS),
  ["abnormal_accuracy", { ...METRICS.accuracy, title: "Accuracy on spoiled nodes" }],
  ["normal_accuracy", { ...METRICS.accuracy, title: "Accuracy on unspoiled nodes" }],
  ["abnormal_beta", { title: "β of spoiled nodes", ...SCORE }],
  ["normal_beta", { title: "β of unspoiled nodes", ...SCORE }],
  ["training_nodes", { title: "Training nodes", ...AMOUNT }],
  ["effective_sample_size", { title: "Effective sample size", ...AMOUNT }],
  ["raw_mean_weight", { title: "Mean sample weight", ...AMOUNT }],
  ["correlation_before", { title: "Correlation before weighting", ...AMOUNT }],
  ["correlation_after", { title: "Correlation after weighting", ...AMOUNT }],
  ["train_seconds", { title: "Seconds of training", ...AMOUNT }],
]);

const CONDITIONS = {
  clean: "The graph as it is",
  bias: "Training labels are redrawn to favour nodes that disagree with their neighbours",
  noise: "Some nodes' features are replaced by random values",
  missing: "Some nodes' features are emptied",
  swap: "Some nodes get the features of a node of another class",
  adversarial: "Some nodes' features are changed to fool a model",
};

function conditionsKey(rows) {
  const meaning = (name) =>
    Object.keys(CONDITIONS).flatMap((word) => (name.includes(word) ? CONDITIONS[word] : []));
  const names = [...new Set(rows.map(({ condition }) => condition))];
  return facts(
    names.map((name) => meaning(name).length > 0 && [named(name), meaning(name).join(". ")]),
  );
}

export function experimentTab({ page, job, result: { experiment } }) {
  const { rows, findings, failures } = experiment;
  const offered = [...FIGURES].filter(([key]) => rows.some((row) => row[key]))
    .map(([key, { title }]) => [key, title]);
  const first = [page.query.get("figure"), experiment.metric, "accuracy"].find((key) =>
    offered.some(([own]) => own === key),
  );
  const body = h("div.stack", comparison(rows, first ?? "accuracy"));
  const onchange = ({ target }) => {
    rewriteAddress(to.job(job.id, "table", { figure: target.value }));
    fill(body, comparison(rows, target.value));
  };
  const hint =
    "Means ± standard deviations over the seeds, in the test. Below each is its difference " +
    "from its base model, in colour if the 95% interval leaves out zero.";
  const aside = labelled("Figure", select({ onchange }, offered, first));
  return [
    card({ title: "Models by conditions", hint, aside }, body, conditionsKey(rows)),
    findings.length > 0 &&
      card({ title: "Findings" }, h("ul.sentences", listItems([...new Set(findings)]))),
    failures.length > 0 && failuresCard(failures),
  ];
}

function comparison(rows, key) {
  const figure = FIGURES.get(key);
  const distinct = (field) => [...new Set(rows.map((row) => row[field]))];
  const [models, conditions] = [distinct("model"), distinct("condition")];
  const rowAt = (model, condition) =>
    rows.find((row) => row.model === model && row.condition === condition);
  const column = (condition) =>
    numeric(named(condition), (model) => estimateCell(rowAt(model, condition), key, figure));
  return [
    estimatesPlot(figure, models, conditions, (model, condition) => rowAt(model, condition)?.[key]),
    table(
      figure.title,
      [{ title: "Model", cell: (model) => h("strong", named(model)) }, ...conditions.map(column)],
      models,
    ),
  ];
}

function estimateCell(row, key, { show, spread, gap, sign }) {
  if (!row?.[key]) return null;
  const { mean, std, difference } = row[key];
  const value = [show(mean), std != null && h("span.muted", ` ± ${spread(std)}`)];
  if (!difference) return twoLines(value);
  const [low, high] = difference.interval ?? [0, 0];
  const tone = sign > 0 && ((low > 0 && "better") || (high < 0 && "worse"));
  const title = difference.interval && `95% interval: ${gap(low)} to ${gap(high)}`;
  return twoLines(
    value,
    h("span", { class: tone, title }, `${gap(difference.mean)} against `, h("bdi", row.base)),
  );
}

function failuresCard(failures) {
  const parts = [
    { title: "Model", cell: ({ model }) => named(model) },
    { title: "Conditions", cell: ({ conditions }) => named(conditions.join(", ")) },
    numeric("Seed", ({ seed }) => seed),
    sentences("Why", ({ message }) => prose(message)),
  ];
  const [title, hint] = ["Runs that failed", "The table stands without them."];
  return card({ title, hint }, table(title, parts, failures, { look: "capped" }));
}
