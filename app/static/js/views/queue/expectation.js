// How far the queue can be trusted, in sentences.

import { card } from "../../components/layout.js";
import { h } from "../../dom.js";
import { count, plural, share } from "../../format.js";
import { to } from "../../urls.js";

const LONGEST_TOP = 100;

export const className = (name) => h("bdi.class-name", name);

export function expectationCard({ job, result }) {
  const measure = h("a", { href: to.job(job.id, "loop") }, "Review a batch");
  const split = ["test", "val"].find((name) => result.metrics?.[name]?.base_rate > 0);
  const caveat = result.positives_only
    ? "The test takes every case that nobody has found yet for a false alert, so its precision " +
      "is a lower bound. Its known cases are not in this queue. "
    : "The queue does as well only if unlabelled nodes are like the labelled ones. ";
  return card(
    { title: "What to expect" },
    split
      ? h("p.expectation", sentence(result, split))
      : h(
          "p",
          "No held-out node is ",
          className(result.positive_class),
          ", so nothing was measured.",
        ),
    h("p.muted.small", split && caveat, measure, " to measure the queue itself."),
    result.mixture &&
      h(
        "p.muted.small",
        `Beside the ${count(result.mixture.known_positives)} known, the model guesses that `,
        `about ${count(result.mixture.remaining_positives)} more are yet to be found.`,
      ),
  );
}

function sentence({ metrics, positive_class: name, positives_only: isBound }, split) {
  const { nodes, base_rate: rate, precision_at_k: tops } = metrics[split];
  // A top that is longer than there are positives would look poor even for a perfect model.
  const sizes = Object.keys(tops).map(Number);
  const top = sizes.findLast((k) => k <= Math.min(LONGEST_TOP, rate * nodes + 0.5)) ?? sizes[0];
  const kind = split === "test" ? "test node" : "validation node";
  return [
    `Of the top ${plural(top, kind)}, `,
    h("strong", isBound && "at least ", count(tops[top] * top)),
    " are ",
    className(name),
    `; ${share(rate)} of all ${count(nodes)} are${isBound ? " known to be" : ""}.`,
  ];
}
