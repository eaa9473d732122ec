// The form for a new job. Only the graph and the kind are in sight; the rest has defaults.

import { get } from "../../api/http.js";
import { loadSchema } from "../../api/schema.js";
import { form, linkButton } from "../../components/buttons.js";
import { labelled, parseJson, select } from "../../components/fields.js";
import { card, disclosure, pageHeader } from "../../components/layout.js";
import { empty, errorNotice } from "../../components/states.js";
import { fill, h } from "../../dom.js";
import { moment, plural } from "../../format.js";
import { path, to } from "../../urls.js";
import { defaultKind } from "../graphs/profile.js";
import { settingsForm } from "./form.js";
import { modelTitle, submitJob } from "./parts.js";

const KINDS = [
  ["train", "Train", "Learn from the labels, predict every node and rank the suspect ones."],
  ["detect", "Detect", "Rank the suspect nodes without labels."],
  ["predict", "Predict", "Score this graph with a model trained before."],
  ["experiment", "Experiment", "Compare models under label bias and spoiled features."],
];
const ALL = { limit: 10_000 };

export async function newJobView({ query, signal }) {
  const [schema, defaults, graphs, models, earlier] = await Promise.all([
    loadSchema(signal),
    get("defaults", signal),
    get("graphs", signal, ALL),
    get("models", signal, ALL),
    query.has("from") ? get(path`jobs/${query.get("from")}`, signal) : null,
  ]);
  const header = pageHeader({ trail: [["Jobs", to.jobs()]], title: "New job" });
  if (!graphs.total) {
    return [
      header,
      card(
        {},
        empty("A job needs a graph", null, linkButton("Add a graph", to.graphs(), "primary")),
      ),
    ];
  }
  const graph =
    graphs.items.find(({ id }) => id === (earlier?.graph_id ?? query.get("graph"))) ??
    graphs.items[0];
  const start = earlier?.config ?? {
    kind: query.has("model") ? "predict" : defaultKind(graph.profile),
    model_id: query.get("model"),
  };
  const graphChoice = select({}, graphs.items.map(graphOption), graph.id);
  const modelChoice = select({}, models.items.map(modelOption), start.model_id);
  const kinds = kindChoice(start.kind, models.total);
  const settings = settingsForm(schema, defaults, start, kinds.read);
  return [header, jobForm({ graphChoice, modelChoice, kinds, settings, open: Boolean(earlier) })];
}

const graphOption = ({ id, name, profile, created_at: time }) => [
  id,
  `${name} (${plural(profile.nodes, "node")}, ${moment(time)})`,
];

const modelOption = ({ id, name, config, created_at: time }) => [
  id,
  `${name ?? id} (${modelTitle(config)}, ${moment(time)})`,
];

function kindChoice(chosen, modelCount) {
  const options = KINDS.map(([value, title, text]) => {
    const disabled = value === "predict" && !modelCount;
    const input = h("input", {
      type: "radio",
      name: "kind",
      value,
      checked: value === chosen,
      disabled,
    });
    return h("label.choice", input, h("span", h("strong", title), h("small", text)));
  });
  const element = h("fieldset.field", h("legend", "What to do"), h("div.choices", options));
  return { element, read: () => element.querySelector(":checked").value };
}

function jobForm({ graphChoice, modelChoice, kinds, settings, open }) {
  const modelField = labelled("Stored model", modelChoice);
  const request = h("textarea", { rows: 10, spellcheck: "false" });
  const problem = h("div.contents");
  function update() {
    modelField.hidden = kinds.read() !== "predict";
    settings.update();
    const model = modelField.hidden ? {} : { model_id: modelChoice.value };
    const config = {
      kind: kinds.read(),
      graph_id: graphChoice.value,
      ...model,
      ...settings.read(),
    };
    request.value = JSON.stringify(config, null, 2);
  }
  const fields = h(
    "div.stack",
    { oninput: update },
    labelled("Graph", graphChoice),
    kinds.element,
    modelField,
    disclosure("Settings", open, settings.element),
  );
  update();
  const help =
    "What is sent to `POST /v1/jobs`. Edit it for anything that the form lacks; a change above rewrites it.";
  return card(
    {},
    form(
      () => submitJob(parseJson(request.value)),
      (error) => fill(problem, errorNotice("The job was not started", error)),
      fields,
      disclosure("Request as JSON", false, labelled("Request", request, help)),
      problem,
      h("div.row", h("button.button.primary.large", "Start the job")),
    ),
  );
}
