// A node among its most suspect neighbours, each with its class and its anomaly score.

import { card } from "../../components/layout.js";
import { empty } from "../../components/states.js";
import { present, svg } from "../../dom.js";
import { count, fixed } from "../../format.js";
import { network } from "../../plots/network.js";
import { classColour, classTitle } from "../../vocabulary.js";

export function neighbourhood(node, neighbours, result, linkTo) {
  const title = "Neighbourhood";
  if (!neighbours.length) return card({ title }, empty("This node has no edges"));
  const field = node.prediction == null ? "label" : "prediction";
  const names = [...new Set([node, ...neighbours].map((one) => one[field]))]
    .filter((name) => name != null)
    .sort();
  const classes = [...new Set([...result.classes, ...names])];
  const colourOf = (name) => classColour(name, classes);
  const ordered = neighbours.toSorted(
    (one, other) => classes.indexOf(one[field]) - classes.indexOf(other[field]),
  );
  const edges = ordered.map(({ id }) => ({ source: node.id, target: id }));
  const marks = {
    disc: (one, radius) => disc(one, radius, colourOf(one[field])),
    describe,
    key: names.map((name) => [classTitle(name), colourOf(name)]),
  };
  const hint = present([
    names.length > 0 && `Colour is the ${field}.`,
    "The ring fills with the anomaly score, in red if flagged. Click a neighbour to open it.",
    node.degree > ordered.length &&
      `These are the ${ordered.length} most suspect of ${count(node.degree)}.`,
  ]).join(" ");
  const star = { nodes: [node, ...ordered], edges, pairsOnly: true };
  const drawing = network("Drawing of the neighbourhood", star, { centre: node.id, marks, linkTo });
  return card({ title, hint }, drawing);
}

function disc({ anomaly_score: score, flagged }, radius, colour) {
  const width = radius / 4 + 0.5;
  const ring = { r: radius + width, style: { "stroke-width": width } };
  const arc = { pathLength: 1, "stroke-dasharray": `${score ?? 0} 1`, transform: "rotate(-90)" };
  return [
    svg("circle.track", ring),
    svg("circle.score", { ...ring, ...arc, class: flagged && "alarming" }),
    svg("circle", { r: radius, style: { fill: colour } }),
  ];
}

const describe = ({ id, label, prediction, anomaly_score: score, flagged }) =>
  present([
    id,
    label != null && `labelled ${classTitle(label)}`,
    prediction != null && `predicted ${classTitle(prediction)}`,
    `score ${fixed(score, 3)}`,
    flagged && "flagged",
  ]).join(", ");
