// A batch that is drawn for review, so that its verdicts speak for all unlabelled nodes.

import {
  button, card, labelled, linkButton, meter, progressBar, rowLink, select, table, writing,
} from "../../components/index.js";
import { h } from "../../dom.js";
import { count, decimalsFor, plural, words } from "../../format.js";
import { reload } from "../../router.js";
import { to } from "../../urls.js";
import { nouns } from "../../vocabulary.js";

const SIZES = ["10", "25", "50", "100", "200"];
const USUAL_SIZE = "50";
const REASONS = {
  high_risk: "High risk",
  uncertain: "Uncertain",
  unlike_labelled: "Unlike the labelled ones",
  random: "At random",
};

export async function batchCard({ job, ask }) {
  const heading = {
    title: "Review a batch",
    hint:
      "The top of the queue says nothing about the rest. A batch mixes risky, uncertain and " +
      "random ones, so its verdicts show what the queue misses, and teach the model more.",
  };
  // The service records a draw, so none is made until the user asks.
  const { items, total, drawn } = await ask("suggestions", { limit: SIZES.at(-1), draw: false });
  if (!total) return card(heading, offer(ask));
  const linkTo = ({ id }, cursor) => to.node(job.id, id, { list: "batch", cursor });
  const decimals = decimalsFor(items.map(({ risk }) => risk));
  const columns = [
    { title: words(nouns.node), cell: (item, index) => rowLink(linkTo(item, index), item.id) },
    { title: "Drawn as", look: "muted", cell: ({ reason }) => REASONS[reason] },
    { title: "Risk", cell: ({ risk }) => meter(risk, false, Math.min(decimals, 4)) },
  ];
  return card(
    heading,
    h(
      "div.row.spread",
      h("span", `${count(drawn - total)} of ${count(drawn)} reviewed. Go in order, and skip none.`),
      linkButton("Review the next one", linkTo(items[0], 0), "primary"),
    ),
    progressBar((drawn - total) / drawn, "Reviewed"),
    table("Batch", columns, items, { look: "linked capped" }),
  );
}

function offer(ask) {
  const sizes = select(
    {},
    SIZES.map((size) => [size, plural(Number(size), nouns.node)]),
    USUAL_SIZE,
  );
  async function draw() {
    const { total } = await ask("suggestions", { limit: sizes.value });
    if (!total) throw new Error(`No unlabelled ${nouns.node} is left to review.`);
    await reload();
  }
  const start = writing(button("Suggest a batch", draw, "primary"));
  return h("div.row.bottom", labelled("Size", sizes), start);
}
