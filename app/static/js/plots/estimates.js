// Means with error bars: one group of dots for each condition, one colour for each model.

import { shorten } from "../format.js";
import { seriesColour, themeColour } from "../theme.js";
import { legend, plain, plot } from "./plot.js";

const GROUP_WIDTH = 0.6;

/** `estimateOf(model, condition)` gives {mean, std} or nothing. */
export function estimatesPlot({ title, show, tickformat }, models, conditions, estimateOf) {
  function dots(model, index) {
    const estimates = conditions.map((condition) => estimateOf(model, condition));
    const color = seriesColour(index, themeColour);
    return {
      type: "scatter",
      mode: "markers",
      x: conditions.map((_, place) => place + GROUP_WIDTH * ((index + 0.5) / models.length - 0.5)),
      y: estimates.map((estimate) => estimate?.mean ?? null),
      error_y: {
        array: estimates.map((estimate) => estimate?.std ?? 0),
        color,
        thickness: 1.5,
        width: 0,
      },
      marker: { color, size: 10 },
      hoverinfo: "text",
      hovertext: estimates.map(
        (estimate, place) =>
          `${plain(model)}, ${plain(conditions[place])}: ${show(estimate?.mean)}`,
      ),
    };
  }
  const short = conditions.map((name) => shorten(name, 28));
  const isAmbiguous = new Set(short).size < short.length;
  // Numbered places, so that Plotly never takes a name for a number or a date.
  const xaxis = {
    range: [-0.5, conditions.length - 0.5],
    tickvals: conditions.map((_, place) => place),
    ticktext: short.map((name, place) => plain(isAmbiguous ? `${place + 1}. ${name}` : name)),
  };
  return [
    legend(models.map((model, index) => [model, seriesColour(index)])),
    plot(
      `${title} by model and condition`,
      () => ({ data: models.map(dots), layout: { xaxis, yaxis: { title, tickformat } } }),
      300,
    ),
  ];
}
