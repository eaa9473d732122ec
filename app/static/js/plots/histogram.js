import { count, number } from "../format.js";
import { themeColour } from "../theme.js";
import { plot } from "./plot.js";

const LOG_RATIO = 50;

/** Bars from `threshold` up are red. */
export function histogram(title, { edges, counts }, threshold) {
  const middles = counts.map((_, bin) => (edges[bin] + edges[bin + 1]) / 2);
  const ranges = counts.map((_, bin) => `${number(edges[bin])} to ${number(edges[bin + 1])}`);
  const colour = (middle) =>
    themeColour(threshold != null && middle >= threshold ? "bad" : "series-0");
  return plot(`Histogram of ${title}`, () => ({
    data: [{ ...bars(counts, ranges), x: middles, marker: { color: middles.map(colour) } }],
    layout: {
      bargap: 0.12,
      xaxis: { title, range: [edges[0], edges.at(-1)] },
      yaxis: countAxis(counts),
      shapes: threshold == null ? [] : [upright(threshold)],
    },
  }));
}

/** Counts in named bins. The names must not be a user's. */
export const binnedCounts = (title, names, counts) =>
  plot(`Histogram of ${title}`, () => ({
    data: [{ ...bars(counts, names), x: names, marker: { color: themeColour("series-0") } }],
    layout: { bargap: 0.12, xaxis: { title, type: "category" }, yaxis: countAxis(counts) },
  }));

const bars = (counts, names) => ({
  type: "bar",
  y: counts,
  hoverinfo: "text",
  hovertext: counts.map((amount, bin) => `${names[bin]}: ${count(amount)}`),
});

/** The few nodes in a tail are the interesting ones, and a linear axis would hide them. */
function countAxis(counts) {
  const most = Math.max(...counts);
  if (most < LOG_RATIO * Math.min(...counts.filter(Boolean))) return { title: "count" };
  const tickvals = Array.from(
    { length: Math.floor(Math.log10(most)) + 1 },
    (_, power) => 10 ** power,
  );
  const range = [-0.3, Math.log10(most) + 0.1];
  return {
    title: "count (log scale)",
    type: "log",
    range,
    tickvals,
    ticktext: tickvals.map(count),
  };
}

const upright = (x) => ({
  type: "line",
  x0: x,
  x1: x,
  yref: "paper",
  y0: 0,
  y1: 1,
  line: { color: themeColour("muted"), width: 1, dash: "dot" },
});
