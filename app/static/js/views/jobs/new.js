// The form for a new job. What needs background is folded away, and has defaults.

import { get, isReadOnly, loadSchema } from "../../api/index.js";
import {
  READ_ONLY, card, disclosure, emptyCard, errorNotice, form, labelled, linkButton, notice,
  pageHeader, parseJson, radioCards, select, writing,
} from "../../components/index.js";
import { fill, h } from "../../dom.js";
import { moment } from "../../format.js";
import { path, to } from "../../urls.js";
import { sizeOf } from "../../vocabulary.js";
import { defaultKind } from "../graphs/profile.js";
import { experimentForm } from "./experiment.js";
import { settingsForm } from "./form.js";
import { goalForm } from "./goal.js";
import { modelName, submitJob } from "./parts.js";

const KINDS = [
  ["train", "Train", "Learn from the labels, and rank the rest by their risk."],
  ["detect", "Detect", "Without labels, rank by how abnormal the values look."],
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
    const action = linkButton("Add a graph", to.graphs(), "primary");
    return [header, emptyCard("A job needs a graph", null, action)];
  }
  const graph = graphs.items.find(({ id }) => id === query.get("graph")) ?? graphs.items[0];
  // A config may give its model by a name, which may have moved since. The job has the id.
  const start = earlier
    ? { ...earlier.config, model_id: earlier.model_id }
    : {
        kind: query.has("model") ? "predict" : defaultKind(graph.profile),
        graph_id: graph.id,
        model_id: query.get("model"),
      };
  const offered = KINDS.map((kind) => [...kind, kind[0] === "predict" && !models.total]);
  const kinds = radioCards("kind", "What to do", offered, start.kind);
  const settings = settingsForm(schema, defaults, start, kinds.read);
  const ownFields = {
    train: goalForm(start),
    experiment: experimentForm(schema.experiment, start.experiment),
  };
  const parts = { kinds, settings, ownFields, open: Boolean(earlier) };
  const refusal = isReadOnly() && notice("info", "No job can be started", h("p", READ_ONLY));
  return [header, refusal, jobForm(start, graphs.items, models.items, parts)];
}

const graphOption = ({ id, name, profile, created_at: time }) => [
  id,
  `${name} (${sizeOf(profile)}, ${moment(time)})`,
];

export const modelOption = (model) => [
  model.id,
  `${modelName(model)} (${moment(model.created_at)})`,
];

function jobForm(start, graphs, models, { settings, kinds, ownFields, open }) {
  const graphChoice = select({}, graphs.map(graphOption), start.graph_id);
  const modelChoice = select(
    { required: true },
    [["", "Choose a model"], ...models.map(modelOption)],
    start.model_id,
  );
  const gone = open && start.kind === "predict" && !start.model_id;
  const parts = {
    ...ownFields,
    predict: {
      element: labelled(
        "Stored model",
        modelChoice,
        gone && "The earlier job's model was deleted.",
      ),
      read: () => ({ model_id: modelChoice.value }),
    },
  };
  const ofKind = h("div.stack");
  const request = h("textarea", { rows: 10, spellcheck: "false" });
  const problem = h("div.contents");
  function update() {
    const [kind, graph] = [kinds.read(), graphs[graphChoice.selectedIndex]];
    const part = parts[kind];
    if (ofKind.firstChild !== part?.element) fill(ofKind, part?.element);
    settings.update();
    part?.update?.(graph, settings.model());
    const config = { kind, graph_id: graph.id, ...part?.read(), ...settings.read() };
    request.value = JSON.stringify(config, null, 2);
  }
  const fields = h(
    "div.stack",
    { oninput: update },
    labelled("Graph", graphChoice),
    kinds.element,
    ofKind,
    disclosure("Settings", open, settings.element),
  );
  update();
  const help = "What is sent to `POST /v1/jobs`. You may edit it; a change above rewrites it.";
  return card(
    {},
    form(
      () => submitJob(parseJson(request.value)),
      (error) => fill(problem, errorNotice("The job was not started", error)),
      fields,
      disclosure("Request as JSON", false, labelled("Request", request, help)),
      problem,
      h("div.row", writing(h("button.button.primary.large", "Start the job"))),
    ),
  );
}
