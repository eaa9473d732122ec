// Nodes on a circle, with an arrow for each direction in which a pair has edges.
// Plain SVG, so that each node is a link that the keyboard reaches.

import { h, svg } from "../dom.js";
import { plural, shorten, sums } from "../format.js";
import { entityValue, isEntity } from "../vocabulary.js";
import { legend } from "./plot.js";

const [WIDTH, RADIUS] = [560, 170];
const MOST_LEVEL_NAMES = 14;
const MOST_CAPTIONS = 30;
const [CAPTION_WIDTH, CAPTION_HEIGHT] = [36, 16];
const BEND = 9;
const brief = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/**
 * `centre` is the id to put in the middle, and `amount` what to sum. `marks` has
 * `disc(node, radius)`, which draws a node, `describe(node)` and the legend's `key`.
 */
export function network(label, subgraph, { centre, amount, marks, linkTo }) {
  const { disc, describe, key } = marks;
  const links = linksOf(subgraph, amount);
  const around = inWalkingOrder(subgraph.nodes, links, centre);
  const crowded = around.length > MOST_LEVEL_NAMES;
  const radius = crowded ? 7 : 11;
  const angleOf = (index) => (2 * Math.PI * (index + 0.5)) / around.length - Math.PI / 2;
  const spots = new Map(around.map(({ id }, index) => [id, polar(angleOf(index), RADIUS)]));
  spots.set(centre, [0, 0]);
  const isMain = ({ source, target }) => centre == null || source === centre || target === centre;
  const main = links.filter(isMain).sort(byFlow(links));
  const arrows = links.map((link) =>
    arrow(link, spots, {
      gap: (link.target === centre ? 18 : radius) + 3,
      directed: subgraph.directed,
      look: !isMain(link) && "aside",
      amount,
    }),
  );
  function satellite(node, index) {
    const name = isEntity(node.id) ? entityValue(node.id) : node.id;
    const parts = [disc(node, radius), rimName(name, angleOf(index), radius + 8, crowded)];
    const placed = svg("g", { transform: `translate(${spots.get(node.id)})` }, parts);
    const text = describe(node);
    return svg("a", { href: linkTo(node), "aria-label": text }, svg("title", text), placed);
  }
  const middle = subgraph.nodes.find(({ id }) => id === centre);
  const height = crowded ? WIDTH : 2 * RADIUS + 80;
  const viewBox = `${-WIDTH / 2} ${-height / 2} ${WIDTH} ${height}`;
  return [
    svg(
      "svg.network",
      { viewBox, role: "group", "aria-label": label },
      arrows,
      captions(main, spots, subgraph.directed, amount),
      around.map(satellite),
      middle && svg("g", svg("title", describe(middle)), disc(middle, 18)),
    ),
    h("div.network-key", legend(key)),
  ];
}

const polar = (angle, length) => [length * Math.cos(angle), length * Math.sin(angle)];

/** Edge rows summed by pair, and by direction if there is one. Loops are left to the table. */
function linksOf({ edges, directed }, amount) {
  const pairOf = ({ source, target }) =>
    JSON.stringify(directed ? [source, target] : [source, target].sort());
  const between = edges.filter(({ source, target }) => source !== target);
  return [...Map.groupBy(between, pairOf).values()].map((rows) => ({
    source: rows[0].source,
    target: rows[0].target,
    rows: rows.length,
    totals: [...Map.groupBy(amount ? rows : [], (row) => amount.currencyOf(row))].map(
      ([currency, own]) => [currency, own.reduce((sum, row) => sum + amount.sizeOf(row), 0)],
    ),
  }));
}

/** Sums in different currencies cannot be compared, so then the number of rows decides. */
function byFlow(links) {
  const currencies = new Set(links.flatMap(({ totals }) => totals.map(([currency]) => currency)));
  const size = ({ rows, totals }) => (currencies.size === 1 ? totals[0][1] : rows);
  return (one, other) => size(other) - size(one);
}

/** Depth first along the largest flows, so that a cycle of payments runs round the rim. */
function inWalkingOrder(nodes, links, centre) {
  const left = new Map(nodes.filter(({ id }) => id !== centre).map((node) => [node.id, node]));
  const largest = links.toSorted(byFlow(links));
  const order = [];
  function visit(id) {
    if (!left.has(id)) return;
    order.push(left.get(id));
    left.delete(id);
    for (const { source, target } of largest) if (source === id) visit(target);
    for (const { source, target } of largest) if (target === id) visit(source);
  }
  for (const { id } of nodes) visit(id);
  return order;
}

/** The largest first, each at the first free place on its arrow, if there is one. */
function captions(links, spots, directed, amount) {
  const taken = [...spots.values()];
  const isFree = ([x, y]) =>
    taken.every(([a, b]) => Math.abs(x - a) > CAPTION_WIDTH || Math.abs(y - b) > CAPTION_HEIGHT);
  return links.slice(0, MOST_CAPTIONS).map(({ source, target, rows, totals }) => {
    const text = amount == null ? rows > 1 && `${rows}×` : sums(totals, brief.format);
    const pointAt = curveOf(spots.get(source), spots.get(target), directed);
    const spot = text && [0.5, 0.65, 0.35, 0.78, 0.22].map((along) => pointAt(along)).find(isFree);
    if (!spot) return null;
    taken.push(spot);
    return svg("text.amount", { x: spot[0], y: spot[1] }, text);
  });
}

/** Bent to one side, so that the two directions of a pair stay apart. Gives the point at 0 to 1. */
function curveOf([x0, y0], [x1, y1], directed) {
  const [sideX, sideY] = polar(Math.atan2(y1 - y0, x1 - x0) + Math.PI / 2, directed ? BEND : 0);
  return (along, bulge = 4 * along * (1 - along)) => [
    x0 + along * (x1 - x0) + bulge * sideX,
    y0 + along * (y1 - y0) + bulge * sideY,
  ];
}

function arrow(link, spots, { gap, directed, look, amount }) {
  const [start, [x1, y1]] = [spots.get(link.source), spots.get(link.target)];
  const [bendX, bendY] = curveOf(start, [x1, y1], directed)(0.5, 2);
  const arrival = Math.atan2(y1 - bendY, x1 - bendX);
  const [backX, backY] = polar(arrival, gap);
  const tip = [x1 - backX, y1 - backY];
  const head = `translate(${tip}) rotate(${(arrival * 180) / Math.PI})`;
  const total = amount == null ? "" : `, ${amount.name} ${sums(link.totals)}`;
  const title = `${link.source} ${directed ? "to" : "and"} ${link.target}`;
  return svg(
    "g.arrow",
    { class: look },
    svg("title", `${title}: ${plural(link.rows, "row")}${total}`),
    svg("path", { d: `M${start}Q${bendX},${bendY} ${tip}` }),
    directed && svg("polygon", { points: "1,0 -8,-4 -8,4", transform: head }),
  );
}

/** In a crowd the names run outward, and are turned over on the left to stay upright. */
function rimName(id, angle, gap, crowded) {
  const [across, down] = polar(angle, 1);
  const side = across < 0 ? "end" : "start";
  const place = crowded
    ? {
        transform: `rotate(${(angle * 180) / Math.PI + (across < 0 ? 180 : 0)})`,
        x: across < 0 ? -gap : gap,
        "text-anchor": side,
      }
    : {
        x: across * gap,
        y: down * (gap + 4),
        "text-anchor": Math.abs(across) < 0.2 ? "middle" : side,
      };
  return svg("text", { "dominant-baseline": "central", ...place }, shorten(id, 13));
}
