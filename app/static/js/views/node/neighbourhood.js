// A node ringed by its neighbours. Plain SVG, so that each is a link that the keyboard reaches.

import { card } from "../../components/layout.js";
import { empty } from "../../components/states.js";
import { present, svg } from "../../dom.js";
import { count, fixed } from "../../format.js";
import { rimName } from "../../plots/network.js";
import { legend } from "../../plots/plot.js";
import { seriesColour } from "../../theme.js";

const [WIDTH, RING] = [520, 140];
const MOST_LEVEL_NAMES = 14;

export function neighbourhood(node, neighbours, result, linkTo) {
  const title = "Neighbourhood";
  if (!neighbours.length) return card({ title }, empty("This node has no edges"));
  const field = node.prediction == null ? "label" : "prediction";
  const names = [...new Set([node, ...neighbours].map((one) => one[field]))]
    .filter((name) => name != null)
    .sort();
  const classes = [...new Set([...result.classes, ...names])];
  const colourOf = (name) => seriesColour(classes.indexOf(name));
  const ordered = neighbours.toSorted(
    (one, other) => classes.indexOf(one[field]) - classes.indexOf(other[field]),
  );
  const crowded = ordered.length > MOST_LEVEL_NAMES;
  const height = crowded ? WIDTH : 400;
  const spoke = (other, index) => {
    const angle = (2 * Math.PI * (index + 0.5)) / ordered.length - Math.PI / 2;
    return satellite(other, angle, crowded, colourOf(other[field]), linkTo(other));
  };
  const hint = present([
    names.length > 0 && `Colour is the ${field}.`,
    "The ring fills with the anomaly score, in red if flagged. Click a neighbour to open it.",
    node.degree > ordered.length &&
      `These are the ${ordered.length} most suspect of ${count(node.degree)}.`,
  ]).join(" ");
  return card(
    { title, hint },
    svg(
      "svg.neighbourhood",
      {
        viewBox: `${-WIDTH / 2} ${-height / 2} ${WIDTH} ${height}`,
        role: "group",
        "aria-label": "Drawing of the neighbourhood",
      },
      ordered.map(spoke),
      svg("g", svg("title", describe(node)), disc(node, 24, colourOf(node[field]))),
    ),
    legend(names.map((name) => [name, colourOf(name)])),
  );
}

function satellite(node, angle, crowded, colour, href) {
  const radius = crowded ? 6 : 12;
  const [across, down] = [Math.cos(angle), Math.sin(angle)];
  return svg(
    "a",
    { href, "aria-label": describe(node) },
    svg("title", describe(node)),
    svg("line", { x2: RING * across, y2: RING * down }),
    svg(
      "g",
      { transform: `translate(${RING * across} ${RING * down})` },
      disc(node, radius, colour),
      rimName(node.id, angle, radius + 11, crowded),
    ),
  );
}

function disc({ anomaly_score: score, flagged }, radius, colour) {
  const width = radius > 12 ? 5 : radius / 4 + 0.5;
  const ring = { r: radius + width, "stroke-width": width };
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
    label != null && `labelled ${label}`,
    prediction != null && `predicted ${prediction}`,
    `score ${fixed(score, 3)}`,
    flagged && "flagged",
  ]).join(", ");
