// The queue of events, summed up for each card, merchant or other entity.

import {
  card, meter, named, numeric, paged, rowLink, table, tabs,
} from "../../components/index.js";
import { h } from "../../dom.js";
import { count, decimalsFor, inCents, sums, words } from "../../format.js";
import { to } from "../../urls.js";
import { entitiesOf, nouns } from "../../vocabulary.js";
import { exportMenu, searchField } from "../result/filters.js";
import { PAGE } from "../result/lists.js";

export function rollUpTabs({ job, graph }, current) {
  const tab = (by) => [["By ", named(by)], to.job(job.id, "queue", { by }), by === current];
  const entities = entitiesOf(graph.profile).map(tab);
  const each = [`Each ${nouns.node}`, to.job(job.id, "queue"), !current];
  return entities.length > 0 && h("div.row", tabs("Roll up", [each, ...entities], "pills"));
}

/** With `tested`, over the test events, for a job that has none left to review. */
export async function rollUp({ page, job, ask }, by, tested) {
  const figure = (title, field, cell = (row) => count(row[field])) => ({
    ...numeric(title, cell),
    sort: `-${field}`,
  });
  function loss({ expected_losses: byCurrency, expected_loss: whole }) {
    return sums(Object.entries(byCurrency), inCents) || (whole == null ? null : inCents(whole));
  }
  const opener = ({ id, value }) => rowLink(to.job(job.id, "queue", { entity: id }), value);
  const columnsFor = (decimals) => [
    { title: named(by), look: "lead", cell: opener },
    figure("Highest risk", "risk", (row) => meter(row.risk, row.alerts > 0, decimals)),
    figure("Expected loss", "expected_loss", loss),
    figure("Alerts", "alerts"),
    figure(tested ? "Tested" : "To review", "open"),
    figure("Known cases", "known_cases"),
    figure(`${words(nouns.nodes)} in all`, "events"),
  ];
  function draw(rows, { sorting }) {
    const columns = columnsFor(decimalsFor(rows.map(({ risk }) => risk)));
    return table("Entities", columns, rows, { sorting, look: "linked" });
  }
  const start = { noun: "row", by, tested: tested || null, sort: "-risk", limit: PAGE };
  const list = await paged(page, (query, signal) => ask("entities", query, signal), draw, start);
  const aside = h(
    "div.row.filters",
    searchField(page, "Search", null, (search) => list.change({ search })),
    exportMenu(
      job,
      ["Export this list", "As"],
      () => ({ ...list.query(), limit: null }),
      "entities",
    ),
  );
  return card({ title: `By ${by}`, hint: `Open one for its ${nouns.nodes}.`, aside }, list.element);
}
