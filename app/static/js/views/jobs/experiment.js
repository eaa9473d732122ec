// The fields of an experiment. What has none, such as a grid, is kept from the one being repeated.

import { choicesOf } from "../../api/index.js";
import {
  checkList, fieldGrid, labelled, readFields, schemaField, select,
} from "../../components/index.js";
import { h } from "../../dom.js";

const METRICS = [
  ["accuracy", "Accuracy: the share predicted right"],
  ["macro_f1", "Macro F1: every class counts the same"],
  ["auroc", "AUROC: the whole ranking"],
  ["auprc", "AUPRC: finding a rare class"],
];
// Accuracy rewards naming the largest class, once that is this many times the smallest.
const IMBALANCE = 3;

/** Call `update` with the graph before `read`. */
export function experimentForm(properties, earlier) {
  const listOf = (name, titleOf, plainEntry, help) => {
    const given = earlier?.[name] ?? properties[name].default;
    const known = choicesOf(properties[name].items).find((choice) => choice.enum).enum;
    const rest = known.filter((title) => !given.some((entry) => titleOf(entry) === title));
    const options = [
      ...given.map((entry) => [entry, titleOf(entry), true]),
      ...rest.map((title) => [plainEntry(title), title, false]),
    ];
    return checkList(name, options, help);
  };
  const models = listOf(
    "models",
    modelName,
    (model) => ({ model }),
    "Each is compared with its plain form, or else with the first one ticked.",
  );
  const conditions = listOf(
    "conditions",
    conditionName,
    String,
    "The ways in which labels are biased or features spoiled.",
  );
  const fields = ["seeds", "inductive"].map((name) =>
    schemaField(name, properties[name], { fallback: earlier?.[name] ?? properties[name].default }),
  );
  let picked = Boolean(earlier);
  const metric = select({ oninput: () => (picked = true) }, METRICS, earlier?.metric);
  const judge = labelled("Judge by", metric, "Accuracy misleads where one class is rare.");

  function update({ profile }) {
    if (!picked) metric.value = suitedMetric(Object.values(profile.classes));
  }
  const read = () => ({
    experiment: {
      ...earlier,
      ...readFields(fields),
      models: withoutLostBases(models.read(), models.unticked()),
      conditions: conditions.read(),
      metric: metric.value,
    },
  });
  const element = h("div.stack", fieldGrid([models, conditions, { element: judge }, ...fields]));
  return { element, update, read };
}

function suitedMetric(sizes) {
  if (Math.max(...sizes) < IMBALANCE * Math.min(...sizes)) return "accuracy";
  return sizes.length === 2 ? "auprc" : "macro_f1";
}

const withoutLostBases = (models, dropped) =>
  models.map((entry) => ({
    ...entry,
    base: dropped.some((other) => modelName(other) === entry.base) ? undefined : entry.base,
  }));

const pairs = (settings) => Object.entries(settings).map(([key, value]) => `${key}=${value}`);

/** As the service names it, since `base` refers to that. */
function modelName({ name, model, debias, params = {} }) {
  const stem = debias && debias !== "none" ? `${model}-${debias}` : model;
  const spelt = pairs(params).map((pair) =>
    pair.replace(/=true$/, "=True").replace(/=false$/, "=False").replace(/=null$/, "=None"),
  );
  return name ?? [stem, ...spelt].join(", ");
}

function conditionName({ name, bias, labels_per_class: labels, corruption, share }) {
  const settings = Object.entries({ bias, labels, corruption, share: corruption && share });
  const given = pairs(Object.fromEntries(settings.filter(([, value]) => value != null)));
  return name ?? (given.join(", ") || "clean");
}
