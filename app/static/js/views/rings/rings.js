// Groups of risky nodes that are linked: a list, and the chosen one drawn.

import { download } from "../../api/files.js";
import { button, menu } from "../../components/buttons.js";
import { card } from "../../components/layout.js";
import { classChip, meter, named } from "../../components/marks.js";
import { emptyCard } from "../../components/states.js";
import { table } from "../../components/table.js";
import { fill, h, keepingFocus } from "../../dom.js";
import { count, decimalsFor, exact, plural, sums } from "../../format.js";
import { network, riskMarks } from "../../plots/network.js";
import { rewriteAddress } from "../../router.js";
import { path, to } from "../../urls.js";
import { arrowsHint } from "../case/case.js";
import { amountOf } from "../case/edges.js";
import { nodeColumns } from "../result/node-columns.js";
import { pager } from "../../components/pager.js";

const PAGE = 12;
const MOST_DRAWN_VIA = 12;
const MOST_EXPORTED = 10_000;

export async function ringsTab(subject) {
  const { page, job, ask } = subject;
  const [list, detail] = [h("div"), h("div.stack")];
  let asked = 0;

  /** `rank` counts the rings before the one to draw. */
  async function open(rank, known) {
    const [turn, cursor] = [++asked, rank - (rank % PAGE)];
    const found = known ?? (await ask("groups", { limit: PAGE, cursor }));
    const ring = found.items[rank - cursor];
    if (!ring) return rank ? open(0) : null;
    const drawing = await ringCard(subject, ring, rank);
    if (turn !== asked) return ring;
    rewriteAddress(to.job(job.id, "rings", { rank }));
    const place = { offset: cursor, size: PAGE, noun: "ring" };
    const choose = (other) => open(cursor + found.items.indexOf(other), found);
    const pages = pager(found, place, (next) => open(Number(next)));
    keepingFocus(list, () => fill(list, ringTable(found.items, ring, choose), pages));
    fill(detail, drawing);
    return ring;
  }

  if (!(await open(Math.max(parseInt(page.query.get("rank")) || 0, 0)))) {
    return emptyCard("No rings", "No two alerts or known cases are linked.");
  }
  const saveAll = () =>
    download(path`jobs/${job.id}/groups`, { limit: MOST_EXPORTED }, `${subject.graph.name} rings.json`);
  const hint =
    "Alerts and known cases that are linked, the riskiest first. Verdicts can change the rings.";
  const aside = button("Save the list as JSON", saveAll, "small");
  return h("div.columns.top", card({ title: "Rings", hint, aside }, list), detail);
}

const ringName = ({ id }) => id.replace("ring-", "Ring ");

const flowOf = ({ flow, flows }, format) => sums(Object.entries(flows), format) || format(flow);

function ringTable(rings, current, choose) {
  const decimals = decimalsFor(rings.map(({ risk }) => risk));
  const opener = (ring) =>
    Object.assign(
      button(ringName(ring), () => choose(ring), "quiet small row-opener"),
      { ariaCurrent: ring === current ? "true" : null },
    );
  const [{ flow_column: amount }] = rings;
  return table(
    "Rings",
    [
      { title: "Ring", cell: opener },
      { title: "Risk", cell: ({ risk }) => meter(risk, false, decimals) },
      { title: "Members", look: "number", cell: ({ size }) => count(size) },
      { title: "Known", look: "number", cell: (ring) => count(ring.known_members.length) },
      amount && { title: named(amount), look: "number", cell: (ring) => flowOf(ring, count) },
    ],
    rings,
    { look: "linked" },
  );
}

async function ringCard(subject, ring, rank) {
  const { job, result, graph, ask } = subject;
  const subgraphOf = (ids) => ({ id: ids, hops: 0, limit: ids.length });
  const drawn = [...ring.members, ...ring.via.slice(0, MOST_DRAWN_VIA)];
  const subgraph = await ask("subgraph", subgraphOf(drawn));
  const amount = amountOf(subgraph.edges, graph);
  const save = (route, query, format) => () =>
    download(
      `${path`jobs/${job.id}`}/${route}`,
      { ...query, format },
      `${graph.name} ${ring.id}.${format}`,
    );
  const whole = subgraphOf([...ring.members, ...ring.via]);
  const aside = menu("Export this ring", [
    ["Members as CSV", save("export", { id: ring.members, sort: "-risk" }, "csv")],
    ["Nodes and edges as GraphML", save("subgraph", whole, "graphml")],
    ["Nodes and edges as JSON", save("subgraph", whole, "json")],
  ]);
  const hint = [
    `${plural(ring.size, "member")}, ${count(ring.known_members.length)} of them known`,
    ring.via.length > 0 && `, joined through ${plural(ring.via.length, "other node")}`,
    ring.via.length > MOST_DRAWN_VIA && ` (${MOST_DRAWN_VIA} are drawn)`,
    ring.flow_column != null && `; ${ring.flow_column} ${flowOf(ring, exact)} in all`,
    `. ${arrowsHint(subgraph, amount)}`,
  ];
  const linkTo = ({ id }) => to.node(job.id, id, { list: "ring", rank });
  const marks = riskMarks(subgraph, result.positive_class);
  const members = subgraph.nodes
    .filter(({ id }) => ring.members.includes(id))
    .sort((one, other) => other.risk - one.risk);
  const columns = [
    ...nodeColumns(subject, ["id", "type", "risk"], members, linkTo),
    { title: "Known as", cell: ({ label }) => classChip(label, result.classes) },
  ];
  return card(
    { title: ringName(ring), hint, aside },
    network("Drawing of the ring", subgraph, { amount, marks, linkTo }),
    table("Members", columns, members, { look: "linked capped" }),
  );
}
