// In place of the queue, for a job that has no risks: the way to one.

import { button, emptyCard, labelled, select, writing } from "../../components/index.js";
import { h } from "../../dom.js";
import { submitJob } from "../jobs/parts.js";

export function noQueueTab({ job, result: { classes }, graph }) {
  const sizes = new Map(Object.entries(graph.profile.classes));
  const [rarest] = classes.toSorted((one, other) => sizes.get(one) - sizes.get(other));
  const choice = select({}, classes.map((name) => [name, name]), rarest);
  const train = () => submitJob({ ...job.config, verdicts: null, positive_class: choice.value });
  const cause =
    classes.length > 2
      ? "A queue ranks nodes by one class, and this job named none."
      : "This result was stored before jobs gave risks.";
  const advice = `${cause} Train again with the same settings to get one.`;
  const start = writing(button("Train for a queue", train, "primary"));
  const controls = h("div.row.bottom", labelled("Class to look for", choice), start);
  return emptyCard("This job has no queue", advice, controls);
}
