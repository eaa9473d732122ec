// One node: as a case to review, or as data that may be abnormal.

import { ApiError, find, get } from "../../api/index.js";
import { badge, linkButton, named, pageHeader, tabs } from "../../components/index.js";
import { h } from "../../dom.js";
import { plural, words } from "../../format.js";
import { path, to } from "../../urls.js";
import { classTitle, entityValue, nouns } from "../../vocabulary.js";
import { caseCards } from "../case/case.js";
import { jobTitle } from "../jobs/parts.js";
import { isAlert } from "../result/lists.js";
import { subjectOf } from "../result/subject.js";
import { anomalyCards } from "./anomaly.js";
import { placeInList } from "./place.js";

const SPLITS = { train: "Trained on", val: "Used for validation", test: "In the test" };
const SIDES = { case: "Case", anomaly: "Anomaly and diagnostics" };
const ANOMALY_LISTS = ["suspects", "labels"];

export async function nodeView(page) {
  const { params, query, signal } = page;
  const id = query.get("id") ?? "";
  const [job, found] = await Promise.all([
    get(path`jobs/${params.id}`, signal),
    get(path`jobs/${params.id}/nodes`, signal, { id }),
  ]);
  const [node] = found.items;
  if (!node)
    throw new ApiError(404, "not_found", `This job's graph has nothing with the id “${id}”.`);
  const subject = await subjectOf(page, job);
  const [place, model] = await Promise.all([
    placeInList(subject, node),
    job.kind === "train" && job.model_id && find(path`models/${job.model_id}`, signal),
  ]);
  const isEntity = node.event === null;
  const hasRisk = subject.result.positive_class != null;
  const usual = ANOMALY_LISTS.includes(query.get("list")) ? "anomaly" : "case";
  const isCase = hasRisk && (query.get("side") ?? usual) === "case";
  const sides = Object.entries(SIDES).map(([side, title]) => [
    title,
    to.node(job.id, id, { ...Object.fromEntries(query), side }),
    isCase === (side === "case"),
  ]);
  return [
    pageHeader({
      trail: [
        ["Jobs", to.jobs()],
        [named(jobTitle(job)), to.job(job.id)],
        ...(place ? [place.crumb] : []),
      ],
      title: [
        h("span.muted", `${words(isEntity ? node.type : nouns.node)} `),
        named(isEntity ? entityValue(node.id) : node.id),
      ],
      badges: isCase ? caseBadges(node, subject) : anomalyBadges(node),
      facts: [
        node.event === undefined && node.type && node.type !== nouns.node && named(node.type),
        (!isCase || node.label != null) && SPLITS[node.split],
        !node.event && plural(node.degree, isEntity ? nouns.node : "neighbour"),
      ],
      actions: [
        hasRisk && tabs("Side", sides, "pills"),
        model && !isEntity && linkButton("What if…", to.model(model.id, { node: id })),
        place?.steps,
      ],
    }),
    await (isCase ? caseCards(subject, node, place?.onward) : anomalyCards(subject, node)),
  ];
}

function caseBadges(node, { job, result: { positive_class: positive } }) {
  const { label, verdict } = node;
  const known = verdict ?? label;
  if (known == null) return isAlert(job, node) && badge("Alert", "bad");
  const source = verdict == null ? "Label: " : "Verdict: ";
  return badge([source, named(classTitle(known))], known === positive ? "bad" : "good");
}

const anomalyBadges = ({ flagged, guarded }) => [
  flagged && badge("Flagged", "bad"),
  guarded && badge("Guarded", "warn", "Its features were kept out of propagation"),
];
