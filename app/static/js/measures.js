// How a figure of quality is written: itself, its spread over seeds, and its gap to another.

import { h } from "./dom.js";
import { fixed, percent, signed } from "./format.js";

const three = (value) => fixed(value, 3);

export const SCORE = { show: three, spread: three, gap: (gap) => signed(gap, 3) };

export const inPercent = (digits) => ({
  show: (value) => percent(value, digits),
  spread: (value) => fixed(100 * value, digits),
  gap: (gap) => signed(100 * gap, digits),
  unit: " points",
  tickformat: ".3~%",
});

/** `sign` is 1 where more is better, and -1 where less is. */
export const METRICS = {
  accuracy: { title: "Accuracy", hint: "Share predicted right", sign: 1, ...inPercent(1) },
  macro_f1: { title: "Macro F1", hint: "Every class counts the same", sign: 1, ...SCORE },
  auroc: { title: "AUROC", hint: "Ranking; guessing gives 0.5", sign: 1, ...SCORE },
  auprc: { title: "AUPRC", hint: "Average precision", sign: 1, ...SCORE },
  calibration_error: { title: "Calibration error", hint: "Lower is better", sign: -1, ...SCORE },
};

export const gapText = ({ gap, unit = "" }, value, other) => gap(value - other) + unit;

/** The gap from `other` to `value`, coloured by whether it is a gain. */
export function difference(measure, value, other) {
  if (value == null || other == null) return null;
  const text = gapText(measure, value, other);
  const tone = measure.sign * (value - other) > 0 ? "better" : "worse";
  return h("span", { class: text.startsWith("±") ? "muted" : tone }, text);
}
