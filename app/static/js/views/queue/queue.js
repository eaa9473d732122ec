// The nodes to review, the riskiest first, beside what to expect of them.

import { notice } from "../../components/states.js";
import { twoLines } from "../../components/table.js";
import { fill, h } from "../../dom.js";
import { undoNotice } from "../case/verdicts.js";
import { listQuery } from "../result/lists.js";
import { nodeList } from "../result/nodes.js";
import { expectationCard } from "./expectation.js";
import { thresholdCard } from "./threshold.js";

export async function queueTab(subject) {
  const trouble = h("div.contents");

  // Reasons take a pass through the model, so the table does not wait for them.
  async function addReasons(body, query, signal) {
    const reasons = new Map();
    try {
      const { items } = await subject.ask("nodes", { ...query, explain: true }, signal);
      for (const { id, explanation } of items) reasons.set(id, mainReasons(explanation));
      fill(trouble);
    } catch (error) {
      if (signal.aborted) return;
      fill(trouble, noReasons(error));
    }
    for (const row of body.querySelectorAll("tbody tr")) {
      const [first, second] = reasons.get(row.dataset.key) ?? [];
      const shown = first
        ? twoLines(clamped(first), second && clamped(second))
        : h("span.muted", "Nothing raises its risk.");
      fill(row.querySelector(".reason"), reasons.size > 0 && shown);
    }
  }

  const waiting = await subject.ask("nodes", listQuery("queue", { limit: 1 }));
  const hasTest = Boolean(subject.result.metrics?.test);
  const list = await nodeList(subject, waiting.total || !hasTest ? "queue" : "ranking", addReasons);
  const threshold = await thresholdCard(subject, (risk) => list.change({ min_risk: risk }));
  const expectation = expectationCard(subject, true);
  return [
    undoNotice(subject.job),
    trouble,
    h("div.with-aside", list.element, h("div.stack", expectation, threshold)),
  ];
}

const clamped = (text) => h("span.clamped", { title: text }, text);

const mainReasons = ({ note, contributions }) => [
  ...(note ? [note] : []),
  ...contributions.filter(({ effect }) => effect > 0).map(({ text }) => text),
];

export const noReasons = ({ code, message }) =>
  notice(
    "info",
    "No reasons can be given",
    h(
      "p",
      code === "model_deleted"
        ? "This job's model was deleted. Risks and verdicts still work; train again to get reasons."
        : message,
    ),
  );
