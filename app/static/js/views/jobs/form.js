// The settings of a new job. Which there are depends on its kind and its model.

import { choicesOf } from "../../api/schema.js";
import { checkList, fieldGrid, readFields, schemaField } from "../../components/fields.js";
import { fill, h } from "../../dom.js";

const COMMON = ["name", "seed", "device", "time_limit_seconds"];
const GENERAL = {
  train: ["model", "debias", "inductive", ...COMMON],
  detect: COMMON,
  predict: COMMON,
  experiment: COMMON.filter((name) => name !== "seed"),
};

/** `start` is a config to begin from. `update()` redraws the fields if the kind or model changed. */
export function settingsForm(schema, defaults, start, readKind) {
  const element = h("div.stack");
  const paramDefaults = (kind, model) =>
    kind === "train" ? defaults.models[model].params : (defaults.kinds[kind] ?? {});
  let shown = { general: [], params: [], experiment: null };
  let subject = null;
  let typed = {
    ...start,
    params: changedParams(start.params, paramDefaults(start.kind, start.model ?? "auto")),
  };

  // A null patience switches early stopping off, while an empty field asks for the default.
  const keepsPatienceOff = () =>
    subject === `train ${start.model}` &&
    start.params.patience === null &&
    defaults.models[start.model].params.patience;

  function update() {
    if (subject) typed = { ...start, ...current() };
    const [kind, model] = [readKind(), typed.model ?? schema.job.model.default];
    if (subject === `${kind} ${model}`) return;
    subject = `${kind} ${model}`;
    const choices = { debias: defaults.models[model].debias };
    shown = {
      general: GENERAL[kind].map((name) =>
        schemaField(name, schema.job[name], { value: typed[name], choices: choices[name] }),
      ),
      params: Object.entries(paramDefaults(kind, model)).map(([name, fallback]) =>
        schemaField(name, schema.params[name], {
          value: typed.params?.[name],
          fallback: name === "patience" && keepsPatienceOff() ? "off, as before" : fallback,
        }),
      ),
      experiment:
        kind === "experiment" ? experimentFields(schema.experiment, typed.experiment) : null,
    };
    draw(element, shown, kind === "train" ? model : kind);
  }

  const current = () => ({
    ...Object.fromEntries(shown.general.map((field) => [field.name, field.read()])),
    params: readFields(shown.params),
  });

  function read() {
    const { params, ...general } = current();
    if (keepsPatienceOff()) params.patience ??= null;
    return {
      ...general,
      ...(Object.keys(params).length && { params }),
      experiment: shown.experiment?.read(),
    };
  }
  return { element, update, read };
}

const changedParams = (params = {}, defaults) =>
  Object.fromEntries(Object.entries(params).filter(([name, value]) => value !== defaults[name]));

function draw(element, { general, params, experiment }, owner) {
  const focused = element.contains(document.activeElement) && document.activeElement.name;
  fill(
    element,
    experiment && fieldGrid(experiment.fields),
    fieldGrid(general),
    params.length > 0 && [h("h3", `Parameters of ${owner}`), fieldGrid(params)],
  );
  general.find((field) => field.name === focused)?.control.focus();
}

/** What has no field, such as a grid, is kept from the experiment that is being repeated. */
function experimentFields(properties, earlier) {
  const names = (list) => choicesOf(properties[list].items).find((choice) => choice.enum).enum;
  const fallback = (list) =>
    earlier
      ? "those of the earlier job"
      : properties[list].default.map((entry) => entry.name ?? entry.model).join(", ");
  const fields = [
    ...["models", "conditions"].map((list) =>
      checkList(list, names(list), `With none ticked: ${fallback(list)}.`),
    ),
    ...["seeds", "metric", "inductive"].map((name) =>
      schemaField(name, properties[name], {
        fallback: earlier?.[name] ?? properties[name].default,
      }),
    ),
  ];
  return { fields, read: () => ({ ...earlier, ...readFields(fields) }) };
}
