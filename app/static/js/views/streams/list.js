import { get, send } from "../../api/index.js";
import {
  ask, button, card, createdAt, emptyCard, labelled, linkButton, numeric, pageHeader, pageLimit,
  rowLink, showMore, table, writing,
} from "../../components/index.js";
import { h } from "../../dom.js";
import { count, percent } from "../../format.js";
import { navigate } from "../../router.js";
import { to } from "../../urls.js";
import { reviewerName } from "../case/claims.js";

const WHAT = "A stream scores each event as it arrives, and keeps every decision.";

export const FIGURES = [
  numeric("Events", ({ events }) => count(events)),
  numeric("Alerts", ({ alerts }) => count(alerts)),
  numeric("Alert rate", ({ alert_rate: rate }) => percent(rate, 2)),
  numeric("Alerts that were right", ({ precision }) => percent(precision, 0), "Of those settled"),
  numeric("Missed cases", ({ missed }) => count(missed)),
];

export async function streamsView(page) {
  const found = await get("streams", page.signal, { limit: pageLimit(page) });
  const columns = [
    { title: "Stream", cell: ({ name }) => rowLink(to.stream(name), name) },
    ...FIGURES,
    createdAt("Started"),
  ];
  const list = table("Streams", columns, found.items, { look: "linked" });
  return [
    pageHeader({ title: "Streams" }),
    found.total
      ? card({}, list, showMore(found, (limit) => to.streams({ limit })))
      : emptyCard("No streams yet", WHAT, linkButton("Start one from a model", to.models())),
  ];
}

export function streamStarter(model) {
  async function start() {
    const name = h("input", { required: true, maxlength: 100, autofocus: true });
    const field = labelled("Name", name, "Letters, digits, spaces, `_`, `.` and `-`.");
    if (!(await ask("Start a stream", "Start", [h("p.muted", WHAT), field]))) return;
    const wanted = { name: name.value.trim(), model_id: model.id, by: reviewerName() };
    navigate(to.stream((await send("POST", "streams", wanted)).name));
  }
  return writing(button("Start a stream", start));
}
