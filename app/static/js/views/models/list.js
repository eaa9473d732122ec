import { get, namesOfGraphs, upload } from "../../api/index.js";
import {
  button, card, createdAt, empty, linkButton, numeric, pageHeader, pageLimit, rowLink, showMore,
  table, twoLines, writing,
} from "../../components/index.js";
import { h } from "../../dom.js";
import { count, fixed, percent } from "../../format.js";
import { navigate } from "../../router.js";
import { to } from "../../urls.js";
import { graphLink, modelName } from "../jobs/parts.js";

export async function modelsView(page) {
  const found = await get("models", page.signal, { limit: pageLimit(page) });
  const graphName = await namesOfGraphs(found.items.map((model) => model.graph_id), page.signal);
  const columns = [
    {
      title: "Model",
      cell: (model) => twoLines(rowLink(to.model(model.id), modelName(model)), model.id),
    },
    { title: "Trained on", cell: ({ graph_id: id }) => id && graphLink(id, graphName(id)) },
    numeric("Test quality", ({ metrics }) => quality(metrics?.test)),
    numeric("Classes", ({ classes }) => count(classes.length)),
    createdAt("Created"),
  ];
  const none = empty(
    "No models yet",
    "Every training job that succeeds stores one.",
    writing(linkButton("New job", to.newJob())),
  );
  return [
    pageHeader({
      title: "Models",
      actions: writing(button("Import a model", () => importModel(page.signal))),
    }),
    card(
      {},
      found.total ? table("Models", columns, found.items) : none,
      showMore(found, (limit) => to.models({ limit })),
    ),
  ];
}

async function importModel(signal) {
  const file = await new Promise((resolve) => {
    const done = ({ target }) => resolve(target.files[0]);
    h("input", { type: "file", accept: ".zip", onchange: done, oncancel: done }).click();
  });
  if (!file) return;
  const form = new FormData();
  form.append("file", file);
  navigate(to.model((await upload("models", form, () => {}, signal)).id));
}

/** Accuracy flatters a model that looks for a rare class. */
function quality(test) {
  if (!test) return null;
  return test.positive_class != null && test.auprc != null
    ? twoLines(fixed(test.auprc, 3), `AUPRC; guessing gives ${fixed(test.base_rate, 3)}`)
    : twoLines(percent(test.accuracy), "accuracy");
}
