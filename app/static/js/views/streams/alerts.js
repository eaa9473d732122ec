// A stream's alerts as they come, each with its row and buttons for a verdict.

import { get, send } from "../../api/index.js";
import {
  button, card, classChip, meter, named, ownColumns, paged, select, sentences, table, writing,
} from "../../components/index.js";
import { fill, h } from "../../dom.js";
import { path } from "../../urls.js";
import { classTitle } from "../../vocabulary.js";
import { reviewerName } from "../case/claims.js";
import { PAGE } from "../result/lists.js";

const MOST_COLUMNS = 7;
const SHOWN = [["false", "To review"], ["", "All alerts"]];

/** `update()` shows what has come since, unless that would move a row from under the user. */
export async function alertsCard(page, stream) {
  const route = path`streams/${stream.name}`;
  function draw(decisions) {
    const isId = ({ name }) => decisions.every(({ id, row }) => String(row[name]) === id);
    const own = ownColumns(decisions, ({ row }) => row).filter((column) => !isId(column));
    const columns = [
      { title: "Id", cell: ({ id }) => h("strong", named(id)) },
      { title: "Risk", cell: ({ risk }) => meter(risk, true) },
      { title: "Verdict", cell: (decision) => verdictCell(route, stream, decision) },
      ...own.slice(0, MOST_COLUMNS),
      sentences("Main reason", ({ explanation }) => explanation?.why),
    ];
    return table("Alerts", columns, decisions);
  }
  const start = { noun: "alert", alert: true, labelled: false, sort: "-risk", limit: PAGE };
  const list = await paged(
    page,
    (query, signal) => get(`${route}/events`, signal, query),
    draw,
    start,
  );
  const onchange = ({ target }) => list.change({ labelled: target.value || null });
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
  const cell = h("div.row.tight");
  async function decide(given, replaces) {
    const items = [{ id, label: given, replaces, by: reviewerName() }];
    await send("POST", `${route}/verdicts`, { items });
    if (given == null) return offer();
    return fill(
      cell,
      classChip(given, classes),
      button("Undo", () => decide(null, given), "small"),
    );
  }
  const choice = (name) =>
    writing(button(named(classTitle(name)), () => decide(name, null), "small"));
  const offer = () => fill(cell, [...new Set([positive, ...classes])].map(choice));
  return offer();
}
