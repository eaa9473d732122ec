// A batch that is drawn for review, so that its verdicts speak for all unlabelled nodes.

import { button, linkButton } from "../../components/buttons.js";
import { labelled, select } from "../../components/fields.js";
import { card } from "../../components/layout.js";
import { meter, named } from "../../components/marks.js";
import { notice, progressBar } from "../../components/states.js";
import { table } from "../../components/table.js";
import { h } from "../../dom.js";
import { count, decimalsFor } from "../../format.js";
import { navigate } from "../../router.js";
import { to } from "../../urls.js";

const SIZES = ["10", "25", "50", "100", "200"];
const USUAL_SIZE = "50";
const REASONS = {
  high_risk: "High risk",
  uncertain: "Uncertain",
  unlike_labelled: "Unlike the labelled nodes",
  random: "At random",
};

export async function batchCard({ page, job, ask }) {
  const heading = {
    title: "Review a batch",
    hint:
      "The top of the queue says nothing about the rest. A batch mixes risky, uncertain and " +
      "random nodes, so its verdicts show what the queue misses, and teach the model more.",
  };
  // The service records a draw, so none is made until the user asks.
  const size = SIZES.find((one) => one === page.query.get("size"));
  if (!size) return card(heading, offer(page, job));
  const { items, total, drawn, recorded } = await ask("suggestions", { limit: size });
  if (!total) return card(heading, h("p.muted", "No unlabelled node is left to review."));
  const linkTo = ({ id }, cursor) => to.node(job.id, id, { list: "batch", size, cursor });
  const decimals = decimalsFor(items.map(({ risk }) => risk));
  const columns = [
    {
      title: "Node",
      cell: (item, index) => h("a.strong", { href: linkTo(item, index) }, named(item.id)),
    },
    { title: "Drawn as", look: "muted", cell: ({ reason }) => REASONS[reason] },
    { title: "Risk", cell: ({ risk }) => meter(risk, false, Math.min(decimals, 4)) },
  ];
  return card(
    heading,
    !recorded && notice("info", null, h("p", "With a read-only key this draw is not recorded.")),
    h(
      "div.row.spread",
      h("span", `${count(drawn - total)} of ${count(drawn)} reviewed. Go in order, and skip none.`),
      linkButton("Review the next one", linkTo(items[0], 0), "primary"),
    ),
    progressBar((drawn - total) / drawn, "Reviewed"),
    table("Batch", columns, items, { look: "linked capped" }),
  );
}

function offer(page, job) {
  const sizes = select(
    {},
    SIZES.map((size) => [size, `${size} nodes`]),
    USUAL_SIZE,
  );
  const draw = () =>
    navigate(to.job(job.id, "loop", { ...Object.fromEntries(page.query), size: sizes.value }));
  return [
    h("div.row.bottom", labelled("Size", sizes), button("Suggest a batch", draw, "primary")),
    h("small", "An unfinished batch is continued, unless you ask for a larger one."),
  ];
}
