// A model at work: the latest day, its alerts, every day's figures, and what was changed.

import { find, get, pause, send } from "../../api/index.js";
import {
  ask, badge, button, card, confirmDeletion, createdAt, labelled, named, notice, numeric,
  pageHeader, paged, select, sentences, stat, stats, table, tabs, warnings, writing,
} from "../../components/index.js";
import { h, refresh } from "../../dom.js";
import { moment, number, words } from "../../format.js";
import { navigate, reload } from "../../router.js";
import { path, to } from "../../urls.js";
import { speakOf } from "../../vocabulary.js";
import { reviewerName } from "../case/claims.js";
import { modelOption } from "../jobs/new.js";
import { PAGE } from "../result/lists.js";
import { alertsCard } from "./alerts.js";
import { FIGURES } from "./list.js";

const INTERVAL_MS = 3000;
const TABS = { alerts: alertsCard, days: daysCard, history: historyCard };

export async function streamView(page) {
  const route = path`streams/${page.params.name}`;
  const stream = await get(route, page.signal);
  const graph = await find(path`graphs/${stream.graph_id}`, page.signal);
  speakOf(graph?.profile, stream.positive_class);
  const current = Object.hasOwn(TABS, page.params.tab) ? page.params.tab : "alerts";
  const [figures, content] = [h("div.stack"), await TABS[current](page, stream)];
  async function follow() {
    for (;;) {
      await pause(INTERVAL_MS, page.signal);
      const now = await get(route, page.signal);
      if (now.model_id !== stream.model_id) return reload();
      refresh(figures, figuresOf(now));
      await content.update?.();
    }
  }
  refresh(figures, figuresOf(stream));
  follow().catch(page.fail);
  const link = (tab) => [words(tab), to.stream(stream.name, tab), tab === current];
  return [
    pageHeader({
      trail: [["Streams", to.streams()]],
      title: named(stream.name),
      facts: [
        h("a", { href: to.model(stream.model_id) }, "Model"),
        `Alerts from a risk of ${number(stream.threshold)}`,
        `Started ${moment(stream.created_at)}`,
      ],
      actions: actions(page, stream).map(writing),
    }),
    figures,
    tabs("Stream", Object.keys(TABS).map(link)),
    content.element,
  ];
}

function figuresOf({ name, days, drift, retraining }) {
  const day = days.at(-1);
  const advice = `Send rows to POST /v1/streams/${name}/events, or with steadygraph stream send.`;
  return [
    day
      ? stats(FIGURES.map(({ title, cell }) => stat(title, cell(day), day.day)))
      : notice("info", "No event has come yet", h("p", advice)),
    retraining &&
      notice("info", null, h("a", { href: to.job(retraining) }, "A new model is being trained")),
    warnings(drift),
  ];
}

function daysCard(_, { days }) {
  const columns = [
    { title: "Day", cell: ({ day, ripe }) => [day, " ", !ripe && badge("Labels may still come")] },
    ...FIGURES,
    sentences("Moved", ({ drift }) => drift.map((one) => one.feature).join(", ") || null),
  ];
  return { element: days.length > 0 && card({}, table("Days", columns, days.toReversed())) };
}

const change = (name, changes) =>
  send("PATCH", path`streams/${name}`, { ...changes, by: reviewerName() }).then(reload);

async function historyCard(page, stream) {
  const back = ({ model_id, created_at: time }) =>
    change(stream.name, { model_id, why: `Back to the model of ${moment(time)}.` });
  const columns = [
    createdAt("When"),
    {
      title: "Model",
      cell: ({ model_id: id }) =>
        h("a", { href: to.model(id) }, id === stream.model_id ? "In use" : "Earlier"),
    },
    numeric("Threshold", ({ threshold }) => number(threshold)),
    { title: "By", cell: ({ by }) => by && named(by) },
    sentences("Why", ({ why }) => why && h("bdi", why)),
    {
      title: "Retraining",
      cell: ({ job_id: id }) => id && h("a", { href: to.job(id) }, "Comparison"),
    },
    {
      title: h("span.unseen", "Actions"),
      cell: (entry) =>
        entry.model_id === stream.model_id
          ? null
          : writing(button("Go back to this model", () => back(entry), "small")),
    },
  ];
  const load = (query, signal) => get(path`streams/${stream.name}/history`, signal, query);
  const draw = (entries) => table("History", columns, entries);
  return {
    element: card({}, (await paged(page, load, draw, { noun: "change", limit: PAGE })).element),
  };
}

function actions({ signal }, { name, model_id: inUse, threshold, fixed_threshold: isFixed }) {
  const route = path`streams/${name}`;
  async function remove() {
    const consequence = "Its events, decisions and verdicts go with it. This cannot be undone.";
    if (!(await confirmDeletion(`the stream “${name}”`, consequence))) return;
    await send("DELETE", `${route}?cascade=true`);
    navigate(to.streams());
  }
  async function edit() {
    const { items } = await get("models", signal, { limit: 10_000 });
    const model = select({}, items.map(modelOption), inUse);
    const risk = h("input", {
      type: "number",
      min: 0,
      max: 1,
      step: "any",
      value: isFixed && threshold,
    });
    const why = h("input", { maxlength: 2000 });
    const fields = [
      labelled("Model", model),
      labelled("Threshold", risk, "Leave it empty for the model's own."),
      labelled("Why", why),
    ];
    if (!(await ask("Change this stream", "Save", fields))) return;
    const chosen = { model_id: model.value, threshold: risk.value ? risk.valueAsNumber : null };
    await change(name, { ...chosen, why: why.value.trim() || null });
  }
  const retrain = async () =>
    navigate(to.job((await send("POST", `${route}/retrain`, { by: reviewerName() })).id));
  return [
    button("Delete", remove, "quiet"),
    button("Change", edit),
    button("Retrain", retrain, "primary"),
  ];
}
