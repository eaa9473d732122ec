// Finished jobs side by side.

import { get, namesOfGraphs } from "../../api/index.js";
import {
  card, emptyCard, linkButton, named, notice, numeric, pageHeader, table, twoLines,
} from "../../components/index.js";
import { h } from "../../dom.js";
import { count, duration, literal, plural } from "../../format.js";
import { METRICS } from "../../measures.js";
import { curves } from "../../plots/curves.js";
import { path, to } from "../../urls.js";
import { optionTitle } from "../../wording.js";
import { loadEpochs } from "./history.js";
import { graphLink, jobTitle } from "./parts.js";
import { settingsOf } from "./settings.js";

const TOP = 100;
const COMPARED_TEST_NODES = 1000;
const NOT_COMPARABLE =
  "They were tested on different nodes or labels, or look for different classes, so a higher " +
  "figure need not mean a better model. Use one graph, seed and split for all.";

export async function compareView({ query, signal }) {
  const ids = [...new Set(query.getAll("job"))];
  const header = pageHeader({
    trail: [["Jobs", to.jobs()]],
    title: `Compare ${plural(ids.length, "job")}`,
  });
  if (ids.length < 2) {
    const action = linkButton("Go to the jobs", to.jobs());
    return [header, emptyCard("Tick two or more finished jobs", null, action)];
  }
  const entries = await Promise.all(ids.map((id, index) => load(id, index + 1, signal)));
  const graphName = await namesOfGraphs(entries.map(({ job }) => job.graph_id), signal);
  const runs = entries.filter(({ epochs }) => epochs.length);
  const differences = settingRows(entries);
  const tests = new Set(entries.map(({ test }) => test).filter(Boolean));
  const isFair = tests.size === 1;
  const results = sideBySide("Results", entries, resultRows(entries, graphName), isFair);
  const hint = isFair && "All have the same test. The best figure is in bold.";
  const ofCurves = "On the validation labels; for auto, of the chosen candidate.";
  return [
    header,
    tests.size > 1 && notice("warn", "No winner is marked", h("p", NOT_COMPARABLE)),
    card({ title: "Results", hint }, results),
    card(
      { title: "Settings that differ" },
      differences.length ? sideBySide("Settings", entries, differences) : h("p.muted", "None."),
    ),
    runs.length > 0 &&
      card({ title: "Training curves", hint: ofCurves }, curves(() => runs).element),
  ];
}

async function load(id, place, signal) {
  const [job, result, epochs] = await Promise.all([
    get(path`jobs/${id}`, signal),
    get(path`jobs/${id}/result`, signal),
    loadEpochs(id, signal),
  ]);
  const ranking = result.positive_class ? "-risk" : "-anomaly_score";
  const nodes = (query) => get(path`jobs/${id}/nodes`, signal, query);
  const [top, tested] = await Promise.all([
    result.anomalies && nodes({ sort: ranking, limit: TOP }),
    result.metrics?.test && nodes({ tested: true, sort: "id", limit: COMPARED_TEST_NODES }),
  ]);
  return {
    job,
    result,
    ranking,
    test: tested && testSignature(result, tested.items),
    name: `${place}. ${jobTitle(job)}`,
    suspects: top && new Set(top.items.map((node) => node.id)),
    epochs: epochs.filter(
      (epoch) => !result.selection || epoch.candidate === result.selection.chosen,
    ),
  };
}

/** Equal for jobs with one test: its size by class, what is looked for, and its first nodes. */
function testSignature({ metrics: { test }, positives_only: positivesOnly }, nodes) {
  const sizes = Object.entries(test.per_class).map(([name, { support }]) => [name, support]);
  const first = nodes.map(({ id, label }) => [id, label]);
  return JSON.stringify([sizes.sort(), test.positive_class, Boolean(positivesOnly), first]);
}

/** A row is {name, values, show, sign}, with a sign if its values can be better or worse. */
function resultRows(entries, graphName) {
  const row = (name, pick, show, sign) => ({ name, values: entries.map(pick), show, sign });
  const first = entries[0];
  const shared = ({ job, suspects, ranking }) =>
    suspects && first.suspects && ranking === first.ranking && job.graph_id === first.job.graph_id
      ? [...suspects].filter((id) => first.suspects.has(id)).length
      : null;
  return [
    row("Graph", ({ job }) => job.graph_id, (id) => graphLink(id, graphName(id))),
    row("Chosen by auto", ({ result }) => result.selection?.chosen, String),
    row("Looks for", ({ result }) => result.positive_class, named),
    row("Test nodes", ({ result }) => result.metrics?.test?.nodes, count),
    ...Object.entries(METRICS).map(([key, { title, show, sign }]) =>
      row(`${title}, test`, ({ result }) => result.metrics?.test?.[key], show, sign),
    ),
    row("Flagged nodes", ({ result }) => result.anomalies?.flagged, count),
    row(`Top ${TOP} suspects shared with the first job`, shared, count),
    row("Epochs", ({ result }) => result.timing.epochs || null, count),
    row("Computing time", ({ result }) => result.timing.train_seconds, duration),
    row("Device", ({ result }) => result.timing.device, String),
  ].filter(({ values }) => values.some((value) => value != null));
}

function settingRows(entries) {
  const settings = entries.map(({ job }) => new Map(settingsOf(job.config)));
  return [...new Set(settings.flatMap((own) => [...own.keys()]))]
    .map((name) => ({
      name: optionTitle(name),
      values: settings.map((own) => own.get(name)),
      show: literal,
    }))
    .filter(({ values }) => new Set(values).size > 1);
}

function sideBySide(label, entries, rows, marksBest) {
  function cell({ values, show, sign }, index) {
    if (values[index] == null) return null;
    const given = values.filter((value) => value != null);
    const isBest = given.every((other) => sign * (values[index] - other) >= 0);
    const wins = marksBest && new Set(given).size > 1 && isBest;
    return h(wins ? "strong" : "span", show(values[index]));
  }
  const heading = ({ job, name }) =>
    twoLines(h("a", { href: to.job(job.id) }, named(name)), job.id);
  const jobColumns = entries.map((entry, at) => numeric(heading(entry), (row) => cell(row, at)));
  const names = {
    title: h("span.unseen", "Name"),
    look: "muted row-name",
    cell: (row) => row.name,
  };
  return table(label, [names, ...jobColumns], rows);
}
