// Training curves. A run is {name, epochs}: one candidate of `auto`, or one job of several.

import { fill, h } from "../dom.js";
import { number } from "../format.js";
import { seriesColour, themeColour } from "../theme.js";
import { legend, plain, plot } from "./plot.js";

const MOST_POINTS = 1000;

/** `getRuns` is read again on each `redraw()`. */
export function curves(getRuns) {
  const chart = (measure, yaxis) =>
    plot(
      `${yaxis.title} by epoch`,
      () => ({
        data: getRuns().flatMap((run, index, runs) => lines(run, measure, index, runs.length > 1)),
        layout: { xaxis: { title: "epoch", rangemode: "tozero" }, yaxis },
      }),
      280,
    );
  const charts = [
    chart("loss", { title: "loss" }),
    chart("accuracy", { title: "accuracy", tickformat: ".2~%" }),
  ];
  const key = h("div");
  function redraw() {
    const runs = getRuns();
    const names = runs.length > 1 ? runs.map((run) => run.name) : ["validation", "training"];
    fill(key, legend(names.map((name, index) => [name, seriesColour(index)])));
    // Trees report no accuracy.
    charts[1].hidden = !runs.some(({ epochs }) =>
      epochs.some((epoch) => (epoch.val_accuracy ?? epoch.train_accuracy) != null),
    );
    for (const one of charts) one.draw();
  }
  redraw();
  return { element: h("div.stack", key, h("div.columns", charts)), redraw };
}

/** Among several runs each shows one line: on the validation nodes, if there are any. */
function lines({ name, epochs }, measure, index, several) {
  const [val, train] = ["val", "train"].map((split) => points(epochs, `${split}_${measure}`));
  if (!several) return [line("training", train, 1), line("validation", val, 0)];
  return [
    val.length ? line(`${name}, validation`, val, index) : line(`${name}, training`, train, index),
  ];
}

function points(epochs, field) {
  const known = epochs.filter((epoch) => epoch[field] != null);
  const stride = Math.ceil(known.length / MOST_POINTS);
  return known.filter((_, index) => index % stride === 0 || index === known.length - 1)
    .map((epoch) => [epoch.epoch, epoch[field]]);
}

const line = (name, pairs, index) => ({
  type: "scatter",
  mode: pairs.length > 1 ? "lines" : "markers",
  x: pairs.map(([epoch]) => epoch),
  y: pairs.map(([, value]) => value),
  line: { color: seriesColour(index, themeColour), width: 1.75 },
  hoverinfo: "text",
  hovertext: pairs.map(([epoch, value]) => `${plain(name)}<br>epoch ${epoch}: ${number(value)}`),
});
