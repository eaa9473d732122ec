// What a training job is to find, and how it is tested, in words that need no background.

import { labelled, notice, radioCards, select } from "../../components/index.js";
import { fill, h } from "../../dom.js";
import { plural } from "../../format.js";
import { classTitle, nouns, speakOf } from "../../vocabulary.js";
import { optionTitle, valueTitle } from "../../wording.js";

const EFFORTS = [
  ["fast", "Fast", "Decision trees alone. Good for a first look."],
  ["balanced", "Balanced", "Also tries models that learn from the neighbours."],
  ["best", "Best", "Tries more models, and takes longest."],
];
const ALERT_RULES = [
  ["", "At the best balance"],
  ["alert_budget", "As many as we can review"],
  ["target_precision", "Only where it is mostly right"],
];
const REFITS = [
  ["", "If the test is by time"],
  ["true", "Yes, and keep that model"],
  ["false", "No"],
];
const DELAY_HELP = "How long a case can take to be reported: P14D for 14 days, or a number.";
const KNOWN_CASES_ONLY =
  "The model learns what sets them apart from the unlabelled ones, and allows that some of " +
  "those are cases too. Its measured precision will be lower than the true one.";

/** `start` is a config to begin from. Call `update` before `read`. */
export function goalForm(start) {
  const effort = radioCards("effort", "Effort", EFFORTS, start.effort ?? "balanced");
  const alerts = alertFields(start);
  const refit = select({}, REFITS, String(start.refit ?? ""));
  const [testFrom, delay] = ["test_from", "label_delay"].map((name) =>
    h("input", { type: "text", placeholder: "Choose for me", value: start[name] ?? "" }),
  );
  const [remark, ofGraph] = [h("div.contents"), h("div.contents")];
  let [graph, target, split] = [null, null, null];

  function drawFor({ profile }) {
    // The earlier job's class may have come from verdicts, which the profile does not count.
    speakOf(profile);
    const extra = graph.id === start.graph_id ? start.positive_class : null;
    target = classChoice(profile.classes, target?.value ?? start.positive_class, extra);
    split = splitChoice(profile, split?.value ?? start.split_by);
    const oneClass = Object.keys(profile.classes).length === 1;
    fill(
      remark,
      oneClass && notice("info", "Only known cases are labelled", h("p", KNOWN_CASES_ONLY)),
    );
    const splitHelp = profile.time_range
      ? "The latest period shows best how the model will do next week."
      : "These are kept from training, to measure the model. This graph has no times.";
    fill(
      ofGraph,
      labelled(optionTitle("positive_class"), target, "The class whose risk ranks the queue."),
      labelled(optionTitle("split_by"), split, splitHelp),
      profile.time_range && [
        labelled(optionTitle("test_from"), testFrom, "A date such as 2026-03-01, or a number."),
        labelled(optionTitle("label_delay"), delay, DELAY_HELP),
      ],
    );
  }

  function update(chosen, model) {
    if (chosen !== graph) drawFor((graph = chosen));
    effort.element.hidden = model !== "auto";
    alerts.update(Boolean(target.value) || Object.keys(graph.profile.classes).length <= 2);
  }

  const typed = (input) => (graph.profile.time_range && input.value.trim()) || undefined;
  const read = () => ({
    effort: effort.element.hidden ? undefined : effort.read(),
    positive_class: target.value || undefined,
    split_by: split.value || undefined,
    test_from: ["", "time"].includes(split.value) ? typed(testFrom) : undefined,
    label_delay: typed(delay),
    ...alerts.read(),
    refit: refit.value ? refit.value === "true" : undefined,
  });
  const element = h(
    "div.stack",
    remark,
    h("div.fields", ofGraph, alerts.elements, labelled(optionTitle("refit"), refit)),
    effort.element,
  );
  return { element, update, read };
}

function classChoice(classes, chosen, extra) {
  const bySize = Object.entries(classes).sort(([, one], [, other]) => one - other);
  const options = bySize.map(([name, nodes]) => [
    name,
    `${classTitle(name)} (${plural(nodes, nouns.node)})`,
  ]);
  if (extra && !Object.hasOwn(classes, extra)) options.push([extra, extra]);
  const unset = ["What the verdicts name", "The only class"][bySize.length];
  const text =
    bySize.length === 1 ? `${unset}: ${classTitle(bySize[0][0])}` : (unset ?? "Choose for me");
  return select({}, [["", text], ...options], chosen);
}

function splitChoice({ split, time_range: times }, chosen) {
  const options = [
    ["", "Choose for me"],
    split && ["own", "The graph's own test nodes"],
    ["random", valueTitle("split_by", "random")],
    times && ["time", valueTitle("split_by", "time")],
  ];
  return select({}, options.filter(Boolean), chosen);
}

function alertFields(start) {
  const rule = select({}, ALERT_RULES, ALERT_RULES.find(([name]) => start[name] != null)?.[0]);
  const number = (value, range) => h("input", { type: "number", required: true, value, ...range });
  const budget = number(start.alert_budget ?? 100, { min: 1, max: 1e9 });
  const percent = Number((100 * (start.target_precision ?? 0.9)).toPrecision(12));
  const precision = number(percent, { min: 0.01, max: 100, step: "any" });
  const field = (name, control, help) => [
    control,
    labelled(optionTitle(name), control, help),
    name,
  ];
  const fields = [
    [rule, labelled("Alerts", rule, "Sets the risk from which an alert is raised.")],
    field("alert_budget", budget, "Among those without a label."),
    field("target_precision", precision, "An aim, not a promise."),
  ];
  function update(hasRisk) {
    for (const [control, element, name] of fields) {
      element.hidden = control.disabled = !hasRisk || (name != null && rule.value !== name);
    }
  }
  const read = () => ({
    alert_budget: budget.disabled ? undefined : Number(budget.value),
    target_precision: precision.disabled ? undefined : precision.value / 100,
  });
  return { elements: fields.map(([, element]) => element), update, read };
}
