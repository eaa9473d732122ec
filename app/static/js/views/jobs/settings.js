import { card } from "../../components/index.js";
import { h } from "../../dom.js";
import { literal } from "../../format.js";

const SHOWN_ELSEWHERE = ["graph_id", "name", "params", "experiment"];
const TRAINING_ONLY = ["model", "debias", "inductive", "effort", "refit", "replicas"];

/** The settings of a job or model that have a value, as [name, value], with params among them. */
export function settingsOf(config) {
  const applies = (name) => (config.kind ?? "train") === "train" || !TRAINING_ONLY.includes(name);
  return [...Object.entries(config), ...Object.entries(config.params)].filter(
    ([name, value]) => value != null && applies(name) && !SHOWN_ELSEWHERE.includes(name),
  );
}

export const settingsCard = (config) =>
  card(
    { title: "Settings", hint: "As the API names them, with defaults filled in." },
    h(
      "dl.settings",
      settingsOf(config).map(([name, value]) => h("div", h("dt", name), h("dd", literal(value)))),
    ),
    config.experiment &&
      h("pre", { tabindex: 0 }, JSON.stringify(config.experiment, withoutNulls, 2)),
  );

const withoutNulls = (_, value) => value ?? undefined;
