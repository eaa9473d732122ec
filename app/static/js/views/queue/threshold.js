// The threshold on the risk, as a handle on the test nodes' precision and recall curve.

import { button } from "../../components/buttons.js";
import { card, facts } from "../../components/layout.js";
import { fill, h } from "../../dom.js";
import { count, decimalsFor, fixed, percent } from "../../format.js";
import { tradeOff } from "../../plots/trade-off.js";

const RESTING_MS = 200;

/** `onChange` gets the lowest risk to list, or null for the whole queue. */
export async function thresholdCard({ page, result, ask }, onChange) {
  const own = result.operating_point;
  if (!own || !result.metrics?.test?.base_rate) return null;
  const { items: points } = await ask("curve");
  const placeOf = (risk) => points.findLastIndex(({ threshold }) => threshold >= risk);
  const bound = result.positives_only ? "at least " : "";
  const [figures, waiting] = [h("div"), h("span")];
  const reset = button("Reset", () => (move(null), curve.element.focus()), "small");
  let timer = null;
  let chosen = Number(page.query.get("min_risk") || NaN);
  if (!(chosen >= 0 && chosen <= 1)) chosen = null;

  function show() {
    const risk = chosen ?? own.threshold;
    const { precision, recall = 0 } = points[placeOf(risk)] ?? {};
    const right = precision == null ? "none tested" : `${bound}${percent(precision, 0)}`;
    const shown = fixed(risk, decimalsFor([risk]));
    curve.show(placeOf(risk), `Risk from ${shown}: ${right} right, ${percent(recall, 0)} found`);
    reset.hidden = chosen == null;
    fill(
      figures,
      facts([
        ["Risk from", shown, chosen == null ? "The job's own threshold" : "For this list only"],
        ["Nodes to review", waiting],
        ["Alerts that are right", right, "Precision in the test"],
        ["Cases that are found", percent(recall, 0), "Recall in the test"],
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

  const curve = tradeOff(points, result.metrics.test?.base_rate, (place) =>
    move(points[place].threshold),
  );
  show();
  await countWaiting();
  return card(
    {
      title: "Threshold",
      hint: "Drag the dot, or use the arrow keys, to find more cases or raise fewer false alerts.",
    },
    curve.element,
    figures,
    reset,
  );
}
