// Why the model gave a node its risk: its columns, its neighbours, and the known cases near it.

import { card } from "../../components/layout.js";
import { meter, named } from "../../components/marks.js";
import { fill, h } from "../../dom.js";
import { decimalsFor, fixed, signed } from "../../format.js";
import { to } from "../../urls.js";
import { className } from "../queue/expectation.js";
import { noReasons } from "../queue/queue.js";

const MOST_COLUMNS = 6;
const MOST_NEIGHBOURS = 5;
const NOT_SCORED = "No node of its type has a label, so the model does not judge it.";

/** Two cards that are filled when the model has answered. */
export function explanationCards({ page, job, result, ask }, node) {
  const [why, links] = [h("div.stack", h("p.placeholder", "Finding reasons…")), h("div.contents")];
  const isScored = node.risk > 0;
  const linked = (id) => h("a", { href: to.node(job.id, id) }, named(id));
  function show({ items: [{ explanation }] }) {
    const { note, contributions, neighbours, paths } = explanation;
    const columns = contributions.slice(0, MOST_COLUMNS);
    const people = neighbours
      .slice(0, MOST_NEIGHBOURS)
      .map(({ id, effect }) => ({ text: linked(id), effect }));
    const bars = isScored && effectBars("Reasons", columns);
    fill(
      why,
      isScored && note && h("p", `Note: ${note}.`),
      bars || h("p.muted", isScored ? "No column moves its risk." : NOT_SCORED),
    );
    fill(
      links,
      h(
        "div.columns",
        pathsCard(paths, result.positive_class, linked),
        isScored &&
          people.length > 0 &&
          card(
            { title: "Neighbours that matter", hint: "What its edges to each add to its risk." },
            effectBars("Neighbours that matter", people),
          ),
      ),
    );
  }
  ask("nodes", { id: node.id, explain: true, limit: 1 })
    .then(show)
    .catch((error) => page.signal.aborted || fill(why, noReasons(error)));
  const hint = "Red bars raise the risk and blue ones lower it. +0.7 doubles the odds.";
  return { reasons: card({ title: "Why this risk", hint }, gauge(node, result), why), links };
}

function gauge({ risk, alert }, { positive_class: name, operating_point: point }) {
  if (risk == null) return null;
  const decimals = decimalsFor([risk, point?.threshold]);
  const from = point && `; an alert from ${fixed(point.threshold, decimals)} up`;
  return h(
    "div.gauge",
    meter(risk, alert, decimals),
    h("small", "The chance that it is ", className(name), from),
  );
}

function effectBars(label, rows) {
  const largest = Math.max(...rows.map(({ effect }) => Math.abs(effect))) || 1;
  const item = ({ text, effect }) =>
    h(
      "li",
      { class: effect > 0 ? "raises" : "lowers" },
      h("span", text),
      h("span.bar", h("i", { style: { width: `${(100 * Math.abs(effect)) / largest}%` } })),
      h("span.number", signed(effect, 2)),
    );
  return rows.length > 0 && h("ul.effects", { "aria-label": label }, rows.map(item));
}

function pathsCard(paths, positive, linked) {
  const steps = ([own, ...rest]) => h("li", [named(own), ...rest.map(linked)].map(step));
  const step = (content) => h("span", content);
  const hint = ["The shortest ways, in either direction, to nodes known as ", className(positive)];
  return card(
    { title: "Paths to known cases", hint: [hint, "."] },
    paths.length ? h("ul.paths", paths.map(steps)) : h("p.muted", "None is within four steps."),
  );
}
