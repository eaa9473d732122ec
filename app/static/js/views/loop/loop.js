// Closing the loop: review a batch, add new data, train again, and see what changed.

import { columns } from "../../components/layout.js";
import { undoNotice } from "../case/verdicts.js";
import { batchCard, estimatesCard } from "./batch.js";
import { changeCard } from "./change.js";
import { retrainCard } from "./retrain.js";

export async function loopTab(subject) {
  const [change, batch, estimates, retrain] = await Promise.all([
    changeCard(subject),
    batchCard(subject),
    estimatesCard(subject),
    retrainCard(subject),
  ]);
  return [undoNotice(subject.job), change, columns(batch, estimates), retrain];
}
