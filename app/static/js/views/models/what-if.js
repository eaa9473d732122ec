// Change a node's features or edges and see what the model says. Nothing is stored.

import { get, send } from "../../api/http.js";
import { form } from "../../components/buttons.js";
import { labelled, parseJson } from "../../components/fields.js";
import { card, disclosure } from "../../components/layout.js";
import { badge, classChip, meter, named } from "../../components/marks.js";
import { errorNotice, warnings } from "../../components/states.js";
import { fill, h } from "../../dom.js";
import { rewriteAddress } from "../../router.js";
import { path, to } from "../../urls.js";
import { loadAttributes } from "../node/features.js";
import { probabilityBars, reasonList } from "../node/verdict.js";
import { nodeEditor } from "./node-editor.js";

const BLANK_REQUEST = { nodes: [{ id: "new", features: [] }], edges: [] };

export async function whatIf(page, model) {
  const answer = h(
    "div.stack",
    { "aria-live": "polite" },
    h("p.placeholder", "The prediction will appear here."),
  );
  const showError = (error) => fill(answer, errorNotice("The node could not be scored", error));
  const predict = (body) => send("POST", path`models/${model.id}/predict`, body);
  const inputs = h("div.stack");

  /** `before` asks for the same node unchanged. */
  async function score(request, before) {
    const [now, then] = await Promise.all([predict(request), before && predict(before)]);
    const verdicts = then
      ? [
          verdict("As stored", then.items[0], model),
          verdict("With your changes", now.items[0], model),
        ]
      : now.items.map((node) => verdict(node.id, node, model));
    fill(answer, warnings(now.warnings), verdicts);
  }

  function scoringForm(editor) {
    const request = h("textarea", { rows: 8, spellcheck: "false" });
    const update = () => (request.value = JSON.stringify(editor?.read() ?? BLANK_REQUEST, null, 2));
    update();
    const help = `What is sent to \`POST /v1/models/${model.id}/predict\`.`;
    return form(
      () => score(parseJson(request.value), editor?.unchanged),
      showError,
      editor && h("div", { oninput: update }, editor.element),
      disclosure("Request as JSON", !editor, labelled("Request", request, help)),
      h("div.row", h("button.button.primary", "Score", editor && named(editor.id))),
    );
  }

  if (model.graph_id) {
    const [sample] = (await get(path`graphs/${model.graph_id}/nodes`, page.signal, { limit: 1 }))
      .items;
    const input = h("input", {
      value: page.query.get("node") ?? sample.id,
      required: true,
      autocomplete: "off",
    });
    const editing = h("div");
    async function load() {
      const id = input.value;
      const stored = (await loadAttributes(model.graph_id, [id], page.signal)).get(id);
      fill(editing, scoringForm(nodeEditor(id, stored, sample)));
      fill(answer, h("p.placeholder", "The prediction will appear here."));
    }
    async function pick() {
      rewriteAddress(to.model(model.id, { node: input.value }));
      await load();
    }
    await load();
    const picker = h("div.row.bottom", labelled("Node", input), h("button.button", "Load"));
    fill(inputs, form(pick, showError, picker), editing);
  } else fill(inputs, scoringForm(null));

  const hint = model.graph_id
    ? "Change a node of the training graph, or enter a new id, and see what the model says. Nothing is stored."
    : "This model came without its training graph, so send whole nodes, as in an upload. Nothing is stored.";
  return card({ title: "What if", hint }, h("div.columns.roomy", inputs, answer));
}

const verdict = (title, node, { classes }) =>
  h(
    "section.inset.stack",
    { "aria-label": title },
    h(
      "div.row.spread",
      h("h3", title),
      h("div.row", "Predicted", h("strong", classChip(node.prediction, classes))),
    ),
    probabilityBars(node, classes),
    h(
      "div.row",
      h("span.muted", "Anomaly score"),
      meter(node.anomaly_score, node.flagged),
      node.flagged && badge("Flagged", "bad"),
    ),
    reasonList(node),
  );
