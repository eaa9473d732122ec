// A job's training curves.

import { get } from "../../api/index.js";
import { card } from "../../components/index.js";
import { fill, h } from "../../dom.js";
import { curves } from "../../plots/curves.js";
import { path } from "../../urls.js";

/** The epochs after the first `known`. */
export async function loadEpochs(jobId, signal, known = 0) {
  let [epochs, cursor] = [[], known];
  while (cursor != null) {
    const found = await get(path`jobs/${jobId}/history`, signal, { cursor });
    [epochs, cursor] = [epochs.concat(found.items), found.next_cursor];
  }
  return epochs;
}

const byCandidate = (epochs) =>
  [...Map.groupBy(epochs, (epoch) => epoch.candidate ?? "")].map(([name, own]) => ({
    name,
    epochs: own,
  }));

/** `update(job)` fetches the epochs that are new. Nothing shows until there is one. */
export function liveCurves(page) {
  const element = h("div.contents");
  let [epochs, attempt] = [[], null];
  const drawing = curves(() => byCandidate(epochs));

  async function update(job) {
    if (job.kind !== "train") return;
    // A new attempt takes up from a checkpoint, and writes the later epochs again.
    if (job.attempt !== attempt) [epochs, attempt] = [[], job.attempt];
    const added = await loadEpochs(job.id, page.signal, epochs.length);
    if (!added.length) return;
    epochs = epochs.concat(added);
    const hint =
      job.config.model === "auto" && "Of several candidates, only the validation nodes are shown.";
    if (!element.firstChild)
      fill(element, card({ title: "Training curves", hint }, drawing.element));
    drawing.redraw();
  }
  return { element, update };
}
