// How a drawing shows its nodes: by their risk, or by their anomaly score.

import { present, svg } from "../dom.js";
import { decimalsFor, fixed } from "../format.js";
import { classColour, classTitle } from "../vocabulary.js";

const describing = (score) => (node) =>
  present([
    node.id,
    node.label != null && `labelled ${classTitle(node.label)}`,
    node.type,
    score(node),
  ]).join(", ");

/** Colours nodes by what is known of them, or else by whether they are alerts. */
export function riskMarks({ nodes }, { positive_class: positive }) {
  function standingOf({ label, alert }) {
    if (label != null) return label === positive ? "known" : "cleared";
    return alert ? "alert" : "quiet";
  }
  const known = `Known ${classTitle(positive)}`;
  const key = Object.entries({
    known,
    alert: "Alert",
    cleared: "Known otherwise",
    quiet: "No alert",
  })
    .filter(([standing]) => nodes.some((node) => standingOf(node) === standing))
    .map(([standing, name]) => [name, `var(--${standing})`]);
  const disc = (node, r) =>
    svg("circle", { r, class: standingOf(node), style: { fill: `var(--${standingOf(node)})` } });
  const describe = describing(({ risk, alert, label }) => [
    risk != null && `risk ${fixed(risk, decimalsFor([risk]))}`,
    label == null && alert && "alert",
  ]);
  return { disc, describe, key, sort: "-risk" };
}

/** Colours nodes by their class, in a ring that fills with the anomaly score. */
export function anomalyMarks({ nodes }, { classes, anomalies }) {
  const field = nodes[0].prediction == null ? "label" : "prediction";
  const names = present([...new Set(nodes.map((node) => node[field]))]).sort();
  const colourOf = (name) => classColour(name, [...new Set([...classes, ...names])]);
  const isFlagged = (node) => anomalies?.flagged > 0 && node.anomaly_score >= anomalies.threshold;
  function disc(node, radius) {
    const width = radius / 4 + 0.5;
    const ring = { r: radius + width, style: { "stroke-width": width } };
    const arc = { pathLength: 1, "stroke-dasharray": `${node.anomaly_score ?? 0} 1` };
    return [
      svg("circle.track", ring),
      svg("circle.score", { ...ring, ...arc, class: isFlagged(node) && "alarming" }),
      svg("circle", { r: radius, style: { fill: colourOf(node[field]) } }),
    ];
  }
  const describe = describing((node) => [
    node.prediction != null && `predicted ${classTitle(node.prediction)}`,
    `score ${fixed(node.anomaly_score, 3)}`,
    isFlagged(node) && "flagged",
  ]);
  const colour = names.length > 0 && `Colour is the ${field}. `;
  const hint = [colour, "The ring fills with the anomaly score, in red if flagged. "];
  const key = names.map((name) => [classTitle(name), colourOf(name)]);
  return { disc, describe, key, hint, sort: "-anomaly_score" };
}
