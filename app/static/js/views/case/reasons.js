// Why the model gave a node its risk: the findings, its neighbours, and the known cases near it.

import { get } from "../../api/index.js";
import { bar, card, disclosure, errorNotice, meter, named } from "../../components/index.js";
import { fill, h } from "../../dom.js";
import { count, decimalsFor, fixed, signed } from "../../format.js";
import { path, to } from "../../urls.js";
import { idTitle } from "../../vocabulary.js";
import { className } from "../queue/expectation.js";
import { noReasons } from "../queue/queue.js";
import { citedEvents } from "./events.js";
import { citedTable, keyOfRow } from "./transactions.js";

const MOST_NEIGHBOURS = 5;
const DOTS = /^\.\.?$/; // A browser takes such an id out of a path.
const NOT_SCORED = "Nothing of its type has a label, so the model does not judge it.";

/** Two cards that are filled when the model has answered. */
export function explanationCards(subject, node) {
  const { page, job, result, ask } = subject;
  const [why, links] = [h("div.stack", h("p.placeholder", "Finding reasons…")), h("div.columns")];
  const isScored = node.risk > 0;
  const linked = (id) => h("a", { href: to.node(job.id, id) }, named(idTitle(id)));
  function show({ items: [{ explanation }] }) {
    const behind = (finding) => citedRows(subject, finding);
    fill(why, isScored ? findingList(explanation, behind) : h("p.muted", NOT_SCORED));
    fill(links, pathsCard(explanation.paths, result.positive_class, linked));
    // These take the model, and so come later than the reasons, which are often stored.
    if (!isScored || DOTS.test(node.id)) return;
    ask(path`nodes/${node.id}`, { explain: true, limit: 0 }).then(addNeighbours, () => {});
  }
  function addNeighbours({ explanation: { neighbours } }) {
    const title = "Neighbours that matter";
    const people = neighbours.slice(0, MOST_NEIGHBOURS)
      .map(({ id, effect }) => ({ text: linked(id), effect }));
    const hint = "What its ties to each add to its risk.";
    if (people.length) links.append(card({ title, hint }, effectBars(title, people)));
  }
  ask("nodes", { id: node.id, explain: true, limit: 1 }).then(show)
    .catch((error) => page.signal.aborted || fill(why, noReasons(error)));
  const hint =
    "Red raises the risk and blue lowers it; +0.7 doubles the odds. Open a reason for its rows.";
  return { reasons: card({ title: "Why this risk", hint }, gauge(node, result), why), links };
}

/** Each opens to its columns, and to what `behind` gives for it. */
export function findingList({ note, findings, contributions }, behind) {
  function opening(finding, place) {
    const columns = contributions.filter((column) => column.finding === place);
    const hasRows = Boolean(behind) && finding.rows.length > 0;
    if (!hasRows && !columns.length) return finding;
    const rows = h("div.contents");
    const ofColumns = effectBars(`Columns of: ${finding.text}`, columns);
    const more = [
      rows,
      ofColumns && disclosure("The model's columns behind it", !hasRows, ofColumns),
    ];
    let loading;
    async function onToggle(details) {
      const { element, keys } = hasRows ? await (loading ??= behind(finding)) : {};
      fill(rows, element);
      // Another finding may have opened meanwhile, whose marks must stay.
      if (!details.open && details.closest("ul").querySelector("[name=finding][open]")) return;
      for (const row of document.querySelectorAll("tr[data-key]:not(.effects *)")) {
        row.classList.toggle("cited", details.open && Boolean(keys?.has(row.dataset.key)));
      }
    }
    return { ...finding, more, onToggle };
  }
  const bars = effectBars("Reasons", findings.map(opening));
  return [note && h("p", `Note: ${note}.`), bars || h("p.muted", "No column moves its risk.")];
}

async function citedRows(subject, { rows, row_count: total, nodes }) {
  const { page, job, graph } = subject;
  try {
    const query = { row: rows, limit: rows.length, sort: "-time" };
    const { items } = await get(path`graphs/${graph.id}/edges`, page.signal, query);
    const cut =
      total > items.length && h("small", `The latest ${items.length} of ${count(total)}.`);
    const shown = graph.profile.events
      ? await citedEvents(subject, items)
      : citedTable(items, (id) => to.node(job.id, id));
    return { element: [shown, cut], keys: new Set([...items.map(keyOfRow), ...nodes]) };
  } catch (error) {
    return { element: errorNotice("Its rows could not be loaded", error), keys: new Set() };
  }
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
  function item({ text, effect, more, onToggle }) {
    const parts = [
      h("span", text),
      bar(Math.abs(effect) / largest),
      h("span.number", signed(effect, 2)),
    ];
    const line = h(
      more ? "summary.effect" : "div.effect",
      { class: effect > 0 ? "raises" : "lowers" },
      parts,
    );
    const ontoggle = ({ target }) => onToggle(target);
    return h(
      "li",
      more ? h("details", { name: "finding", ontoggle }, line, h("div.stack", more)) : line,
    );
  }
  return rows.length > 0 && h("ul.effects", { "aria-label": label }, rows.map(item));
}

function pathsCard(paths, positive, linked) {
  const steps = ([own, ...rest]) => h("li", [named(own), ...rest.map(linked)].map(step));
  const step = (content) => h("span", content);
  const hint = ["The shortest ways, in either direction, to those known as ", className(positive)];
  return card(
    { title: "Paths to known cases", hint: [hint, "."] },
    paths.length ? h("ul.paths", paths.map(steps)) : h("p.muted", "None is within four steps."),
  );
}
