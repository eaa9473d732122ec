// A Plotly figure that follows its box and the theme. Plotly is loaded when the first is shown.

import { chip } from "../components/marks.js";
import { fill, h } from "../dom.js";
import { themeColour } from "../theme.js";

const CONFIG = { displayModeBar: false, showTips: false, typesetMath: false };
let loading = null;

/** Plotly reads tags in every string, so a user's text must pass through this. */
export const plain = (text) => text.replace(/[&<>]/g, (mark) => `&#${mark.charCodeAt(0)};`);

/** `figure()` returns {data, layout}. It is called again for each change of theme or size. */
export function plot(label, figure, height = 240) {
  const style = { height: `${height}px` };
  return Object.assign(h("steadygraph-plot", { role: "img", "aria-label": label, style }), {
    figure,
  });
}

function loadPlotly() {
  loading ??= new Promise((resolve, reject) => {
    const onerror = () => {
      loading = null;
      reject(new Error("The plotting library could not be loaded. Reload the page."));
    };
    document.head.append(h("script", { src: "static/plotly.min.js", onload: resolve, onerror }));
  });
  return loading;
}

class Plot extends HTMLElement {
  #canvas = h("div");
  #work = Promise.resolve();
  #sizes = new ResizeObserver(() => this.draw());

  connectedCallback() {
    this.#sizes.observe(this);
    addEventListener("themechange", this.draw);
  }

  disconnectedCallback() {
    this.#sizes.disconnect();
    removeEventListener("themechange", this.draw);
    this.#inTurn(() => window.Plotly?.purge(this.#canvas));
  }

  draw = () => this.#inTurn(() => this.#render());

  /** Plotly fails if a figure is purged while it is being drawn. */
  #inTurn(step) {
    this.#work = this.#work.then(step).catch(reportError);
  }

  async #render() {
    if (!this.isConnected) return;
    try {
      await loadPlotly();
    } catch (error) {
      fill(this, h("p.muted", error.message));
      return;
    }
    if (!this.isConnected || !this.clientWidth) return;
    if (!this.#canvas.isConnected) fill(this, this.#canvas);
    const { data, layout } = this.figure();
    const size = { width: this.clientWidth, height: this.clientHeight };
    await window.Plotly.react(this.#canvas, data, { ...themed(layout), ...size }, CONFIG);
  }
}

customElements.define("steadygraph-plot", Plot);

function themed({ xaxis, yaxis, ...layout }) {
  const font = {
    family: getComputedStyle(document.body).fontFamily,
    size: 12,
    color: themeColour("muted"),
  };
  const axis = ({ title, ...own } = {}) => ({
    gridcolor: themeColour("line"),
    linecolor: themeColour("line-strong"),
    zeroline: false,
    automargin: true,
    // Dragging would otherwise zoom, and trap a finger that wants to scroll.
    fixedrange: true,
    title: { text: title, standoff: 8, font },
    ...own,
  });
  return {
    font,
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    margin: { l: 8, r: 12, t: 8, b: 8 },
    showlegend: false,
    dragmode: false,
    hovermode: "closest",
    hoverlabel: { bgcolor: themeColour("text"), font: { ...font, color: themeColour("surface") } },
    xaxis: axis({ showgrid: false, showline: true, ...xaxis }),
    yaxis: axis({ ticklabelstandoff: 6, ...yaxis }),
    ...layout,
  };
}

/** A legend in HTML, which wraps on a narrow screen. Entries are [name, colour]. */
export const legend = (entries) =>
  h("ul.legend", entries.map(([name, background]) => h("li", chip(h("bdi", name), background))));
