// The threshold on the risk, as a handle on the curve of precision and recall in the queue.

import { button, card, facts, labelled } from "../../components/index.js";
import { fill, h } from "../../dom.js";
import { decimalsFor, fixed, percent } from "../../format.js";
import { tradeOff } from "../../plots/trade-off.js";
import { nouns } from "../../vocabulary.js";
import { chooseThreshold, chosenThreshold, listQuery } from "../result/lists.js";

const RESTING_MS = 200;

/** `onChange` gets the lowest risk to list, or null for the whole queue. */
export async function thresholdCard({ page, job, result, ask }, onChange) {
  const own = result.operating_point;
  if (!own) return null;
  // Where no node is left to review, the list beside this card ranks the test nodes.
  const queued = (await ask("curve", { labelled: false })).items;
  const isTest = queued.length === 0;
  if (isTest && !result.metrics?.test?.base_rate) return null;
  const points = isTest ? (await ask("curve")).items : queued;
  const placeOf = (risk) => points.findLastIndex(({ threshold }) => threshold >= risk);
  const bound = isTest && result.positives_only ? "at least " : "";
  const figures = h("div");
  const field = (range, then) => {
    const onchange = () => input.value && input.reportValidity() && then(input.valueAsNumber);
    const input = h("input", { type: "number", ...range, onchange });
    return input;
  };
  const typedRisk = field({ min: 0, max: 1, step: "any" }, (risk) => move(risk));
  const waiting = field({ min: 1 }, (nodes) => moveToCount(nodes).catch(page.fail));
  const reset = button("Reset", () => (move(null), curve.element.focus()), "small");
  let timer = null;
  let chosen = chosenThreshold(job);

  function show() {
    const risk = chosen ?? own.threshold;
    const { precision, recall = 0 } = points[placeOf(risk)] ?? {};
    const right = precision == null ? "no alerts" : `${bound}${percent(precision, 0)}`;
    const shown = fixed(risk, decimalsFor([risk]));
    curve.show(placeOf(risk), `Risk from ${shown}: ${right} right, ${percent(recall, 0)} found`);
    typedRisk.value = chosen != null && chosen === typedRisk.valueAsNumber ? chosen : shown;
    reset.hidden = chosen == null;
    fill(
      figures,
      facts([
        ["Alerts that are right", right, "Precision"],
        ["Cases that are alerts", percent(recall, 0), "Recall"],
      ]),
    );
  }

  async function countWaiting() {
    const asked = chosen;
    const query = { labelled: false, min_risk: chosen ?? own.threshold, limit: 1 };
    const { total } = await ask("nodes", query);
    if (asked === chosen) waiting.value = total;
  }

  // The curve is thinned, so the risk at a rank comes from the list itself.
  async function moveToCount(nodes) {
    const { items } = await ask("nodes", listQuery("queue", { cursor: nodes - 1, limit: 1 }));
    move(items[0]?.risk ?? points.at(-1).threshold);
  }

  function move(risk) {
    chosen = risk;
    chooseThreshold(job, risk);
    show();
    clearTimeout(timer);
    const settle = () => Promise.all([onChange(chosen), countWaiting()]).catch(page.fail);
    timer = setTimeout(() => page.signal.aborted || settle(), RESTING_MS);
  }

  const baseRate = points.at(-1).precision;
  const curve = tradeOff(points, baseRate, (place) => move(points[place].threshold));
  show();
  await countWaiting();
  const among = isTest
    ? `On the test ${nouns.nodes}`
    : "Among those left to review, by their risks";
  const hint = `${among}. Drag the dot or type a figure. It holds only in this browser.`;
  const fields = [
    labelled("Risk from", typedRisk),
    !isTest && labelled("Number to review", waiting),
  ];
  return card(
    { title: "Threshold", hint },
    curve.element,
    h("div.fields.dense", fields),
    figures,
    reset,
  );
}
