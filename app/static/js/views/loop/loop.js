// Closing the loop: review a batch, add new data, train again, and see what changed.

import { columns } from "../../components/index.js";
import { undoNotice } from "../case/verdicts.js";
import { expectationCard } from "../queue/expectation.js";
import { batchCard } from "./batch.js";
import { changeCard } from "./change.js";
import { retrainCard } from "./retrain.js";

export async function loopTab(subject) {
  const [change, batch, retrain] = await Promise.all([
    changeCard(subject),
    batchCard(subject),
    retrainCard(subject),
  ]);
  return [undoNotice(subject.job), change, columns(batch, expectationCard(subject)), retrain];
}
