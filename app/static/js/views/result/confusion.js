import { card, classChip, named, numeric, table } from "../../components/index.js";
import { h } from "../../dom.js";
import { count, percent, words } from "../../format.js";
import { classTitle, nouns } from "../../vocabulary.js";

const MOST_CLASSES = 20;
const MOST_PAIRS = 20;

/** `nodesOf(label, prediction)` is the address of a cell's nodes, if they can be listed. */
export function confusion(matrix, classes, nodesOf) {
  const rows = classes.map((label, row) => {
    const total = matrix[row].reduce((sum, nodes) => sum + nodes, 0);
    return classes.map((prediction, column) => {
      const nodes = matrix[row][column];
      return {
        label,
        prediction,
        nodes,
        share: nodes / (total || 1),
        href: nodesOf(label, prediction),
      };
    });
  });
  if (classes.length > MOST_CLASSES) {
    return card(
      { title: "Commonest confusions", hint: "There are too many classes for a matrix." },
      pairs(rows, classes),
    );
  }
  const hint =
    "Rows are labels and columns predictions, shaded by share of the row. Click for a list.";
  return card({ title: "Confusion matrix", hint }, grid(rows, classes));
}

function grid(rows, classes) {
  const headings = classes.map((name) => h("th", { scope: "col" }, named(classTitle(name))));
  const line = (row) =>
    h("tr", h("th", { scope: "row" }, classChip(row[0].label, classes)), row.map(cell));
  const parts = [h("thead", h("tr", h("td"), headings)), h("tbody", rows.map(line))];
  return h("div.table-frame", h("table.matrix", { "aria-label": "Confusion matrix" }, parts));
}

function cell({ label, prediction, nodes, share, href }) {
  if (!nodes) return h("td.faint", "0");
  const title = `${percent(share)} of ${classTitle(label)} predicted as ${classTitle(prediction)}`;
  const look = { class: label === prediction ? "right" : "wrong", style: { "--share": share } };
  return h("td", look, h(href ? "a" : "span", { href, title }, count(nodes)));
}

function pairs(rows, classes) {
  const wrong = rows.flat().filter(({ label, prediction, nodes }) => nodes && label !== prediction);
  if (!wrong.length) return h("p.muted", "Every prediction is right.");
  return table(
    "Commonest confusions",
    [
      { title: "Label", cell: ({ label }) => classChip(label, classes) },
      { title: "Prediction", cell: ({ prediction }) => classChip(prediction, classes) },
      numeric(words(nouns.nodes), ({ nodes, href }) => h("a", { href }, count(nodes))),
      numeric("Share of the label", ({ share }) => percent(share)),
    ],
    wrong.sort((one, other) => other.nodes - one.nodes).slice(0, MOST_PAIRS),
  );
}
