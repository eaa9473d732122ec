// A node's edge rows over time: what arrives points up, and what leaves points down.

import { exact } from "../format.js";
import { seriesColour, themeColour } from "../theme.js";
import { legend, plain, plot } from "./plot.js";

/** A series is {name, sign, rows}, and a row {time, size, other}. `amount` names the sizes. */
export function timeline(allSeries, amount) {
  const series = allSeries.filter(({ rows }) => rows.length);
  const isDated = typeof series[0].rows[0].time === "string";
  const colourOf = (one, resolve) => seriesColour(allSeries.indexOf(one), resolve);
  function stems(one) {
    const side = series.length > 1 ? one.sign : 1;
    const color = colourOf(one, themeColour);
    const heights = one.rows.map(({ size }) => (amount == null ? 1 : Math.abs(size ?? 0)));
    const [array, arrayminus] = [-1, 1].map((sign) =>
      heights.map((size) => size * (sign === side)),
    );
    return {
      type: "scatter",
      mode: "markers",
      x: one.rows.map(({ time }) => time),
      y: heights.map((height) => side * height),
      error_y: { symmetric: false, array, arrayminus, color, width: 0, thickness: 1.5 },
      marker: { color, size: 7 },
      hoverinfo: "text",
      hovertext: one.rows.map(
        ({ time, size, other }) =>
          `${one.name}${amount == null ? "" : ` ${exact(size)}`}<br>${plain(other)}<br>${time}`,
      ),
    };
  }
  const yaxis = {
    title: amount == null ? undefined : plain(amount),
    visible: amount != null,
    rangemode: "tozero",
  };
  const xaxis = { type: isDated ? "date" : "linear" };
  return [
    legend(series.map((one) => [one.name, colourOf(one)])),
    plot("Timeline", () => ({ data: series.map(stems), layout: { xaxis, yaxis } }), 200),
  ];
}
