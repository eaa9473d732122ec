// The nodes to review, the riskiest first, beside what to expect of them.

import { columns, keyed, notice } from "../../components/index.js";
import { fill, h, present } from "../../dom.js";
import { navigate } from "../../router.js";
import { entitiesOf } from "../../vocabulary.js";
import { claim } from "../case/claims.js";
import { undoNotice } from "../case/verdicts.js";
import { firstFree } from "../node/place.js";
import { chooseThreshold, chosenThreshold, listQuery } from "../result/lists.js";
import { nodeList } from "../result/nodes.js";
import { expectationCard } from "./expectation.js";
import { rollUp, rollUpTabs } from "./roll-up.js";
import { thresholdCard } from "./threshold.js";

export async function queueTab(subject) {
  const trouble = h("div.contents");

  // Reasons take a pass through the model, so the table does not wait for them.
  async function addReasons(listed, query, signal) {
    const reasons = new Map();
    try {
      const { items } = await subject.ask("nodes", { ...query, explain: true }, signal);
      for (const { id, explanation } of items)
        explanation && reasons.set(id, mainReasons(explanation));
      fill(trouble);
    } catch (error) {
      if (signal.aborted) return;
      fill(trouble, noReasons(error));
    }
    for (const row of listed.querySelectorAll("tbody tr")) {
      const texts = reasons.get(row.dataset.key)?.slice(0, 2) ?? [];
      const shown = texts.length
        ? h("div.clamped", { title: texts.join("\n") }, texts.map((text) => h("p", text)))
        : h("span.muted", "Nothing raises its risk.");
      fill(row.querySelector(".reason"), reasons.has(row.dataset.key) && shown);
    }
  }

  const { page, job, graph } = subject;
  if (page.query.has("min_risk")) chooseThreshold(job, page.query.get("min_risk"));
  const [waiting, old, { others }] = await Promise.all([
    subject.ask("nodes", listQuery("queue", { limit: 1 })),
    subject.ask("nodes", { alert: true, new_alert: false, limit: 1 }),
    claim(job, []),
  ]);
  // In a graph's first job every alert is new, and marks would say nothing.
  Object.assign(subject, { open: others, hasOldAlerts: old.total > 0 });
  const tab = waiting.total || !subject.result.metrics?.test ? "queue" : "ranking";
  const by = entitiesOf(graph.profile).find((name) => name === page.query.get("by"));
  const views = rollUpTabs(subject, by);
  if (by) return [views, await rollUp(subject, by, tab === "ranking")];
  const list = await nodeList(subject, tab, addReasons, { min_risk: chosenThreshold(job) });
  const threshold = await thresholdCard(subject, (risk) => list.change({ min_risk: risk }));
  async function begin() {
    const address = await firstFree(subject, tab, list.options());
    if (!address) throw new Error("This list has no case that nobody else has open.");
    navigate(address);
  }
  const start = keyed("j", "Review the next case", begin, "primary small");
  start.dataset.start = "";
  list.element.querySelector(".filters").prepend(start);
  const expectation = expectationCard(subject, true);
  return [
    undoNotice(subject.job),
    trouble,
    // A table of events needs the page's width for its own columns.
    views
      ? [views, list.element, columns(expectation, threshold)]
      : h("div.with-aside", list.element, h("div.stack", expectation, threshold)),
  ];
}

const NO_FACT = "no one fact stands out";

function mainReasons({ note, why, findings }) {
  const raising = findings.filter(({ kind, effect }) => effect > 0 && kind !== "other");
  const facts = raising.map(({ text }) => text).filter((text) => !text.endsWith(NO_FACT));
  return present([note, ...new Set([why, ...facts])]);
}

export function noReasons({ code, message }) {
  const deleted = "This job's model was deleted. Verdicts still work; train again to get reasons.";
  return notice(
    "info",
    "No reasons can be given",
    h("p", code === "model_deleted" ? deleted : message),
  );
}
