// What to expect of the unlabelled nodes. No figure here is about the labelled ones.

import { card, facts, warnings } from "../../components/index.js";
import { h } from "../../dom.js";
import { count, percent, plural, share } from "../../format.js";
import { to } from "../../urls.js";
import { classTitle, inOwnWords, nouns } from "../../vocabulary.js";

export const className = (name) => h("bdi.class-name", classTitle(name));

export const whole = (value) => percent(value, 0);
export const range = ({ low, high }, show) => `${show(low)} to ${show(high)}`;

/** Weights and β are told of only where they shaped the risks. */
function corrections(job, { debias, beta_applied: usedBeta }) {
  const line = (text, label, href) => h("p.muted.small", text, h("a", { href }, label));
  return [
    (debias?.applied || debias?.selection) &&
      line(
        "Labels were weighted to undo how they were chosen. ",
        "The weights",
        to.job(job.id, "bias"),
      ),
    usedBeta &&
      line(
        "Where own values do not fit the contacts (a high β), the contacts count for more. ",
        "Where",
        to.job(job.id, "nodes", { sort: "-beta" }),
      ),
  ];
}

/** `offersBatch` adds the way to a batch, for a page that does not show one. */
export function expectationCard({ job, result, estimates }, offersBatch) {
  const title = "What to expect";
  if (!estimates.population) {
    return card(
      { title },
      h("p.muted", `Every ${nouns.node} has a label, so none is left to estimate.`),
    );
  }
  const { basis, from_model: modelled, population, reviewed } = estimates;
  const row = (key, name, show, hint) =>
    estimates[key] && [
      h("span", name),
      [show(estimates[key].estimate), h("small", range(estimates[key], show))],
      basis === "sample" && modelled.includes(key) ? `${hint}, by the risks` : hint,
    ];
  const source = basis === "sample" ? plural(reviewed, "drawn verdict") : "the model's risks";
  const left = plural(population, `unlabelled ${nouns.node}`);
  const hint = `Among the ${left}, by ${source}, with 90% intervals.`;
  const { how_chosen: chosen, blind_spot: unseen } = result.bias_report ?? {};
  const assumed =
    result.positives_only &&
    modelled.length > 0 &&
    "The risks assume that the known cases are typical of all.";
  return card(
    { title, hint },
    facts([
      row("positives_left", "Cases left to find", count),
      row("base_rate", ["Share that is ", className(estimates.positive_class)], share),
      row("precision", "Alerts that are right", whole, "Precision"),
      row("recall", "Cases that are alerts", whole, "Recall"),
    ]),
    [assumed, chosen, unseen].map((text) => text && h("p.muted.small", inOwnWords(text))),
    corrections(job, result),
    warnings(estimates.warnings),
    offersBatch && h("p.small", h("a", { href: to.job(job.id, "loop") }, "Review a drawn batch")),
  );
}
