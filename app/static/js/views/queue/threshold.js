// The threshold on the risk, as a handle on the curve of precision and recall in the queue.

import { button } from "../../components/buttons.js";
import { card, facts } from "../../components/layout.js";
import { fill, h } from "../../dom.js";
import { count, decimalsFor, fixed, percent } from "../../format.js";
import { tradeOff } from "../../plots/trade-off.js";

const RESTING_MS = 200;

/** `onChange` gets the lowest risk to list, or null for the whole queue. */
export async function thresholdCard({ page, result, ask }, onChange) {
  const own = result.operating_point;
  if (!own) return null;
  // Where no node is left to review, the list beside this card ranks the test nodes.
  const queued = (await ask("curve", { labelled: false })).items;
  const isTest = queued.length === 0;
  if (isTest && !result.metrics?.test?.base_rate) return null;
  const points = isTest ? (await ask("curve")).items : queued;
  const placeOf = (risk) => points.findLastIndex(({ threshold }) => threshold >= risk);
  const bound = isTest && result.positives_only ? "at least " : "";
  const [figures, waiting] = [h("div"), h("span")];
  const reset = button("Reset", () => (move(null), curve.element.focus()), "small");
  let timer = null;
  let chosen = Number(page.query.get("min_risk") || NaN);
  if (!(chosen >= 0 && chosen <= 1)) chosen = null;

  function show() {
    const risk = chosen ?? own.threshold;
    const { precision, recall = 0 } = points[placeOf(risk)] ?? {};
    const right = precision == null ? "no alerts" : `${bound}${percent(precision, 0)}`;
    const shown = fixed(risk, decimalsFor([risk]));
    curve.show(placeOf(risk), `Risk from ${shown}: ${right} right, ${percent(recall, 0)} found`);
    reset.hidden = chosen == null;
    fill(
      figures,
      facts([
        ["Risk from", shown, chosen == null ? "The job's own threshold" : "For this list only"],
        !isTest && ["Nodes to review", waiting],
        ["Those that are cases", right, "Precision"],
        ["Cases that they hold", percent(recall, 0), "Recall"],
      ]),
    );
  }

  async function countWaiting() {
    const asked = chosen;
    const query = { labelled: false, min_risk: chosen ?? own.threshold, limit: 1 };
    const { total } = await ask("nodes", query);
    if (asked === chosen) fill(waiting, count(total));
  }

  function move(risk) {
    chosen = risk;
    fill(waiting, "…");
    show();
    clearTimeout(timer);
    const settle = () => Promise.all([onChange(chosen), countWaiting()]).catch(page.fail);
    timer = setTimeout(() => page.signal.aborted || settle(), RESTING_MS);
  }

  const baseRate = points.at(-1).precision;
  const curve = tradeOff(points, baseRate, (place) => move(points[place].threshold));
  show();
  await countWaiting();
  const among = isTest ? "On the test nodes" : "Among the nodes left to review, by their risks";
  return card(
    {
      title: "Threshold",
      hint: `${among}. Drag the dot, or use the arrow keys, to find more or raise fewer false alerts.`,
    },
    curve.element,
    figures,
    reset,
  );
}
