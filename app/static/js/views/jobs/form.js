// The settings of a new job. Which there are depends on its kind and its model.

import { fieldGrid, readFields, schemaField } from "../../components/index.js";
import { fill, h } from "../../dom.js";

const COMMON = ["name", "seed", "device", "time_limit_seconds", "webhook_url"];
const GENERAL = {
  train: ["model", "debias", "positives_only", "inductive", "text_model", "replicas", ...COMMON],
  detect: COMMON,
  predict: COMMON,
  experiment: COMMON.filter((name) => name !== "seed"),
};
const MODELS = { auto: "Automatic", trees: "Decision trees" };
const WORDING = {
  model: {
    textOf: (name) => MODELS[name] ?? name,
    help: "Automatic combines the best of several. The short names are graph neural networks.",
  },
};

/** `start` is a config to begin from. `update()` redraws the fields for a new kind or model. */
export function settingsForm(schema, defaults, start, readKind) {
  const element = h("div.stack");
  const paramDefaults = (kind, model) =>
    kind === "train" ? modelDefaults(model) : (defaults.kinds[kind] ?? {});
  // A network that reads edge details has other defaults, so its earlier values are all kept.
  function modelDefaults(model) {
    const { params } = defaults.models[model];
    if (model !== start.model || params.edge_activity || !start.params.edge_activity) return params;
    return Object.fromEntries(Object.keys(params).map((name) => [name, null]));
  }
  let shown = { general: [], params: [] };
  let subject = null;
  let typed = {
    ...start,
    params: changedParams(start.params, paramDefaults(start.kind, start.model ?? "auto")),
  };
  const modelOf = (config) => config.model ?? schema.job.model.default;

  // A null patience switches early stopping off, while an empty field asks for the default.
  const keepsPatienceOff = () =>
    subject === `train ${start.model}` &&
    start.params.patience === null &&
    defaults.models[start.model].params.patience;

  function update() {
    const earlierModel = modelOf(typed);
    if (subject) typed = { ...typed, ...current() };
    const [kind, model] = [readKind(), modelOf(typed)];
    // Each model has its own default, which a choice made for another would silently replace.
    if (model !== earlierModel) typed.debias = undefined;
    if (subject === `${kind} ${model}`) return;
    subject = `${kind} ${model}`;
    const choices = { debias: defaults.models[model].debias };
    shown = {
      general: GENERAL[kind].map((name) =>
        schemaField(name, schema.job[name], {
          value: typed[name],
          choices: choices[name],
          ...WORDING[name],
        }),
      ),
      params: Object.entries(paramDefaults(kind, model)).map(([name, fallback]) =>
        schemaField(name, schema.params[name], {
          value: typed.params?.[name],
          fallback: name === "patience" && keepsPatienceOff() ? "off, as before" : fallback,
        }),
      ),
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
    return { ...general, ...(Object.keys(params).length && { params }) };
  }
  return { element, update, read, model: () => modelOf(typed) };
}

const changedParams = (params = {}, defaults) =>
  Object.fromEntries(Object.entries(params).filter(([name, value]) => value !== defaults[name]));

function draw(element, { general, params }, owner) {
  const focused = element.contains(document.activeElement) && document.activeElement.name;
  fill(
    element,
    fieldGrid(general),
    params.length > 0 && [h("h3", `Parameters of ${owner}`), fieldGrid(params)],
  );
  general.find((field) => field.name === focused)?.control.focus();
}
