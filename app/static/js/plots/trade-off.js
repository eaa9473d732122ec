// Precision against recall, with a handle. Plain SVG, so that it is a slider for the keyboard too.

import { svg } from "../dom.js";

const [WIDTH, HEIGHT] = [300, 190];
const [LEFT, RIGHT, TOP, BOTTOM] = [52, 286, 10, 152];
const TICKS = [0, 0.5, 1];

const x = (recall) => LEFT + recall * (RIGHT - LEFT);
const y = (precision) => BOTTOM - precision * (BOTTOM - TOP);

/** `onMove` gets a point's index. `show(index, text)` puts the handle there; -1 is before all. */
export function tradeOff(points, baseRate, onMove) {
  const spots = points.map(({ precision, recall }) => [x(recall), y(precision)]);
  const [handle, last] = [svg("circle.handle", { r: 7 }), points.length - 1];
  let place = 0;

  function moveTo(wanted) {
    const next = Math.max(0, Math.min(wanted, last));
    if (next !== place) onMove(next);
  }
  function drag({ clientX, clientY, pointerId }) {
    if (!element.hasPointerCapture(pointerId)) return;
    const at = new DOMPoint(clientX, clientY).matrixTransform(element.getScreenCTM().inverse());
    const gaps = spots.map(([across, down]) => Math.hypot(across - at.x, down - at.y));
    moveTo(gaps.indexOf(Math.min(...gaps)));
  }
  function onkeydown(event) {
    const leap = Math.ceil(points.length / 20);
    const steps = { ArrowRight: 1, ArrowUp: 1, ArrowLeft: -1, ArrowDown: -1 };
    const leaps = { PageUp: leap, PageDown: -leap, Home: -Infinity, End: Infinity };
    const step = steps[event.key] ?? leaps[event.key];
    if (!step) return;
    event.preventDefault();
    moveTo(place + step);
  }

  const element = svg(
    "svg.trade-off",
    {
      viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
      role: "slider",
      tabindex: 0,
      "aria-label": "Threshold",
      "aria-valuemin": 0,
      "aria-valuemax": points.length,
      onkeydown,
      onpointermove: drag,
      onpointerdown(event) {
        element.setPointerCapture(event.pointerId);
        drag(event);
      },
    },
    axes(),
    baseRate != null && guessing(y(baseRate)),
    svg("polyline", { points: spots.join(" ") }),
    handle,
  );
  function show(index, text) {
    place = index;
    const [across, down] = spots[index] ?? [x(0), spots[0][1]];
    handle.setAttribute("transform", `translate(${across} ${down})`);
    Object.assign(element, { ariaValueNow: index + 1, ariaValueText: text });
  }
  return { element, show };
}

const text = (content, across, down, anchor, more) =>
  svg("text", { x: across, y: down, "text-anchor": anchor, ...more }, content);

const axes = () => [
  TICKS.map((tick) => [
    svg("line", { x1: LEFT, x2: RIGHT, y1: y(tick), y2: y(tick) }),
    text(`${100 * tick}%`, LEFT - 6, y(tick) + 4, "end"),
    text(`${100 * tick}%`, x(tick), BOTTOM + 16, "middle"),
  ]),
  text("cases found", x(0.5), HEIGHT - 4, "middle"),
  text("alerts right", -y(0.5), 10, "middle", { transform: "rotate(-90)" }),
];

const guessing = (level) => [
  svg("line.guessing", { x1: LEFT, x2: RIGHT, y1: level, y2: level }),
  text("guessing", LEFT + 14, level - 4, "start"),
];
