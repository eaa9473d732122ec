// Groups of risky nodes that are linked: a list, and the chosen one drawn.

import { download } from "../../api/index.js";
import {
  button, card, classChip, emptyCard, menu, meter, named, numeric, paged, table,
} from "../../components/index.js";
import { fill, h } from "../../dom.js";
import { count, decimalsFor, exact, plural, sums } from "../../format.js";
import { network } from "../../plots/network.js";
import { riskMarks } from "../../plots/node-marks.js";
import { rewriteAddress } from "../../router.js";
import { path, to } from "../../urls.js";
import { idTitle } from "../../vocabulary.js";
import { amountOf } from "../case/edges.js";
import { arrowsHint } from "../node/neighbourhood.js";
import { nodeColumns } from "../result/node-columns.js";

const PAGE = 12;
const MOST_NAMED = 3;
const MOST_DRAWN_VIA = 12;
const MOST_EXPORTED = 10_000;

export async function ringsTab(subject) {
  const { page, job, ask } = subject;
  const detail = h("div.stack");
  // The rings before the one that is drawn.
  let rank = Math.max(parseInt(page.query.get("rank")) || 0, 0);

  async function open(ring, place) {
    rank = place;
    rewriteAddress(to.job(job.id, "rings", { rank }));
    const drawing = await ringCard(subject, ring, place);
    if (rank === place) fill(detail, drawing);
  }
  function draw(rings, { query }) {
    const offset = Number(query.cursor ?? 0);
    const choose = (ring) => open(ring, offset + rings.indexOf(ring));
    const current = rings[rank - offset] ?? rings[0];
    choose(current).catch(page.fail);
    return ringTable(rings, current, choose);
  }
  const start = { noun: "ring", limit: PAGE, cursor: rank - (rank % PAGE) };
  const list = await paged(page, (query, signal) => ask("groups", query, signal), draw, start);
  if (list.isEmpty) return emptyCard("No rings", "No two alerts or known cases are linked.");
  const saveAll = () =>
    download(
      path`jobs/${job.id}/groups`,
      { limit: MOST_EXPORTED },
      `${subject.graph.name} rings.json`,
    );
  const hint =
    "Alerts and known cases that are linked. A ring's risk is about the mean of its members', " +
    "and lower for a small ring. Verdicts can change the rings.";
  const aside = button("Save the list as JSON", saveAll, "small");
  return h("div.columns.top", card({ title: "Rings", hint, aside }, list.element), detail);
}

const ringName = ({ id }) => id.replace("ring-", "Ring ");

const flowOf = ({ flow, flows }, format) => sums(Object.entries(flows), format) || format(flow);

function ringTable(rings, current, choose) {
  const decimals = decimalsFor(rings.map(({ risk }) => risk));
  const buttons = rings.map((ring, index) => {
    function onClick() {
      mark(index);
      return choose(ring);
    }
    return button(ringName(ring), onClick, "quiet small row-opener");
  });
  const mark = (chosen) => buttons.forEach((one, at) => (one.ariaCurrent = at === chosen || null));
  mark(rings.indexOf(current));
  const [{ flow_column: amount }] = rings;
  return table(
    "Rings",
    [
      { title: "Ring", cell: (_, index) => buttons[index] },
      { title: "Risk", cell: ({ risk }) => meter(risk, false, decimals) },
      numeric("Members", ({ size }) => count(size)),
      numeric("Known", (ring) => count(ring.known_members.length)),
      amount && numeric(named(amount), (ring) => flowOf(ring, count)),
    ],
    rings,
    { look: "linked" },
  );
}

async function ringCard(subject, ring, rank) {
  const { job, result, graph, ask } = subject;
  const subgraphOf = (ids) => ({ id: ids, hops: 0, limit: ids.length });
  const drawn = [...ring.members, ...ring.via.slice(0, MOST_DRAWN_VIA)];
  const found = await ask("subgraph", subgraphOf(drawn));
  // The tie between an event and its card has no direction.
  const subgraph = graph.profile.events ? { ...found, directed: false } : found;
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
    ring.via.length > 0 &&
      `, joined through ${ring.via.slice(0, MOST_NAMED).map(idTitle).join(", ")}`,
    ring.via.length > MOST_NAMED && ` and ${count(ring.via.length - MOST_NAMED)} more`,
    ring.via.length > MOST_DRAWN_VIA && ` (${MOST_DRAWN_VIA} are drawn)`,
    ring.flow_column != null && `; ${ring.flow_column} ${flowOf(ring, exact)} in all`,
    `. ${arrowsHint(subgraph, amount)}`,
  ];
  const linkTo = ({ id }) => to.node(job.id, id, { list: "ring", rank });
  const marks = riskMarks(subgraph, result);
  const members = subgraph.nodes.filter(({ id }) => ring.members.includes(id))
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
