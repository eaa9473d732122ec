// A stream's alerts as they come, each with its row and buttons for a verdict.

import { get, send } from "../../api/http.js";
import { writing } from "../../components/access.js";
import { button } from "../../components/buttons.js";
import { select } from "../../components/fields.js";
import { card } from "../../components/layout.js";
import { classChip, meter, named } from "../../components/marks.js";
import { paged } from "../../components/paged.js";
import { table } from "../../components/table.js";
import { fill, h } from "../../dom.js";
import { literal } from "../../format.js";
import { path } from "../../urls.js";
import { classTitle } from "../../vocabulary.js";
import { reviewerName } from "../case/claims.js";
import { PAGE } from "../result/lists.js";

const MOST_COLUMNS = 7;
const SHOWN = [
  ["false", "To review"],
  ["", "All alerts"],
];

/** `update()` shows what has come since, unless that would move a row from under the user. */
export async function alertsCard(page, stream) {
  const route = path`streams/${stream.name}`;
  function draw(decisions) {
    const names = [...new Set(decisions.flatMap(({ row }) => Object.keys(row)))].filter(
      (name) => !decisions.every(({ id, row }) => String(row[name]) === id),
    );
    const own = (name) => ({
      title: named(name),
      cell: ({ row }) => (row[name] == null ? null : named(literal(row[name]))),
    });
    const columns = [
      { title: "Id", cell: ({ id }) => h("strong", named(id)) },
      { title: "Risk", cell: ({ risk }) => meter(risk, true) },
      { title: "Verdict", cell: (decision) => verdictCell(route, stream, decision) },
      ...names.slice(0, MOST_COLUMNS).map(own),
      { title: "Main reason", look: "text", cell: ({ explanation }) => explanation?.why },
    ];
    return table("Alerts", columns, decisions);
  }
  const start = { noun: "alert", alert: true, labelled: false, sort: "-risk", limit: PAGE };
  const list = await paged((query) => get(`${route}/events`, page.signal, query), draw, start);
  const onchange = ({ target }) => list.change({ labelled: target.value || null }).catch(page.fail);
  const aside = select({ "aria-label": "Which alerts", onchange }, SHOWN);
  const hint = "The riskiest first. New ones appear while the pointer is outside the list.";
  const isInUse = () => list.element.matches(":has(table:hover), :has(:focus-visible)");
  return {
    element: card({ title: "Alerts", hint, aside }, list.element),
    update: () => isInUse() || list.change({ cursor: list.query().cursor }),
  };
}

function verdictCell(route, { classes, positive_class: positive }, { id, label }) {
  if (label != null) return classChip(label, classes);
  const cell = h("div.row.tight.unbroken");
  async function decide(given, replaces) {
    const items = [{ id, label: given, replaces, by: reviewerName() }];
    await send("POST", `${route}/verdicts`, { items });
    if (given == null) return offer();
    return fill(cell, classChip(given, classes), button("Undo", () => decide(null, given), "small"));
  }
  const choice = (name) => writing(button(named(classTitle(name)), () => decide(name, null), "small"));
  const offer = () => fill(cell, [...new Set([positive, ...classes])].map(choice));
  return offer();
}
