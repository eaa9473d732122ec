// Change a node's features or edges and see what the model says. Nothing is stored.

import { get, send } from "../../api/index.js";
import {
  badge, card, classChip, disclosure, errorNotice, form, labelled, meter, named, parseJson,
  warnings,
} from "../../components/index.js";
import { fill, h } from "../../dom.js";
import { words } from "../../format.js";
import { rewriteAddress } from "../../router.js";
import { path, to } from "../../urls.js";
import { nouns, speakOf } from "../../vocabulary.js";
import { findingList } from "../case/reasons.js";
import { probabilityBars, reasonList } from "../node/anomaly.js";
import { loadAttributes } from "../node/features.js";
import { nodeEditor } from "./node-editor.js";
import { paymentEditor } from "./payment-editor.js";

const MOST_EXPLAINED = 100;

const explained = (request) => ({ explain: !(request.nodes?.length > MOST_EXPLAINED), ...request });

export async function whatIf(page, model) {
  const { items: inputs } = await get(path`models/${model.id}/inputs`, page.signal, {
    limit: 10_000,
  });
  const answer = h("div.stack", { "aria-live": "polite" });
  const predict = (body) => send("POST", path`models/${model.id}/predict`, body);
  const showError = (error) => fill(answer, errorNotice("It could not be scored", error));
  // An answer is about the inputs as they were, so a change drops it, even one still on its way.
  let changes = 0;
  function forget() {
    changes += 1;
    fill(answer, h("p.placeholder", "The prediction will appear here."));
  }

  /** An edge may lead to a node that is not stored, about which nothing is known yet. */
  async function withNewEnds(request, { blank }) {
    const { nodes = [], edges = [] } = request;
    const added = edges.filter(({ weight }) => weight !== 0);
    const ends = new Set(added.flatMap(({ source, target }) => [source, target]));
    const others = [...ends].filter((id) => id != null && !nodes.some((node) => node.id === id));
    if (!model.graph_id || !others.length) return request;
    const stored = await loadAttributes(model.graph_id, others, page.signal);
    const unknown = others.filter((id) => !stored.has(String(id)));
    return { ...request, nodes: [...nodes, ...unknown.map((id) => ({ ...blank(), id }))] };
  }

  async function score(request, editor) {
    const [asked, before] = [changes, editor.unchanged];
    const whole = await withNewEnds(request, editor);
    const [now, then] = await Promise.all([
      predict(explained(whole)),
      before && predict(explained(before)),
    ]);
    if (asked !== changes) return;
    const predictions = now.items.map((node) =>
      node.id === then?.items[0].id
        ? [
            prediction("As stored", then.items[0], model),
            prediction("With your changes", node, model),
          ]
        : prediction(node.id, node, model),
    );
    fill(answer, warnings(now.warnings), predictions);
  }

  function scoringForm(editor) {
    const request = h("textarea", { rows: 8, spellcheck: "false" });
    const update = () => (request.value = JSON.stringify(editor.read(), null, 2));
    update();
    const help = `What is sent to \`POST /v1/models/${model.id}/predict\`.`;
    return form(
      () => score(parseJson(request.value), editor),
      showError,
      h("div", { oninput: update }, editor.element),
      disclosure("Request as JSON", false, labelled("Request", request, help)),
      h("div.row", h("button.button.primary", "Score", named(editor.id))),
    );
  }

  async function ofStoredGraph() {
    const route = path`graphs/${model.graph_id}`;
    const [graph, nodes, edges] = await Promise.all([
      get(route, page.signal),
      get(`${route}/nodes`, page.signal, { limit: 1 }),
      get(`${route}/edges`, page.signal, { limit: 1 }),
    ]);
    speakOf(graph.profile, model.metrics?.test?.positive_class ?? model.config.positive_class);
    const { profile } = graph;
    const value = page.query.get("node") ?? nodes.items[0].id;
    const input = h("input", { value, required: true, pattern: ".*\\S.*", autocomplete: "off" });
    const editing = h("div");
    let loads = 0;
    async function load() {
      const [turn, typed] = [++loads, input.value];
      // A stored id may itself have spaces at its ends.
      const found = await loadAttributes(model.graph_id, [typed, typed.trim()], page.signal);
      if (turn !== loads) return;
      const id = found.has(typed) ? typed : typed.trim();
      const payment = paymentEditor(profile, edges.items[0]);
      fill(
        editing,
        scoringForm(nodeEditor(id, { stored: found.get(id), inputs, profile, payment })),
      );
      forget();
    }
    async function pick() {
      rewriteAddress(to.model(model.id, { node: input.value }));
      await load();
    }
    await load();
    const picker = h(
      "div.row.bottom",
      labelled(words(nouns.node), input),
      h("button.button", "Load"),
    );
    return [form(pick, showError, picker), editing];
  }

  forget();
  const controls = h(
    "div.stack",
    { oninput: forget },
    model.graph_id
      ? await ofStoredGraph()
      : scoringForm({ ...nodeEditor("new", { inputs }), id: "a new node" }),
  );
  const hint = model.graph_id
    ? `Change a stored ${nouns.node}, or enter a new id.`
    : "This model came without its training graph, so it scores a node that has no links.";
  return card(
    { title: "What if", hint: `${hint} Nothing is stored.` },
    h("div.columns.roomy", controls, answer),
  );
}

function prediction(title, node, { classes }) {
  const score = (name, value, isHigh, mark) =>
    h("div.row", h("span.muted", name), meter(value, isHigh), isHigh && badge(mark, "bad"));
  const predicted = h("div.row", "Predicted", h("strong", classChip(node.prediction, classes)));
  return h(
    "section.inset.stack",
    { "aria-label": title },
    h("h3", title),
    node.risk == null ? predicted : score("Risk", node.risk, node.alert, "Alert"),
    probabilityBars(node, classes),
    node.explanation && findingList(node.explanation),
    score("Anomaly score", node.anomaly_score, node.flagged, "Flagged"),
    reasonList(node),
  );
}
