"""Why a node stands out, in sentences with the user's own names and values."""

import numpy as np

from steadygraph.models.anomaly import neighbour_reasons, row_reasons
from steadygraph.models.anomaly.evidence import Floats
from steadygraph.models.anomaly.signals import CAUSES
from steadygraph.models.anomaly.suspect import Suspect

GUARDED = "Its features were kept out of propagation, so it is classified from its neighbours."
GUARDED_WITHOUT_EDGES = (
    "Its features were kept out of the model, which does not use edges, so its prediction has "
    "nothing to rest on."
)
GUARDED_ALONE = (
    "Its features were kept out of propagation and it has no sound neighbours, so its prediction "
    "has little to rest on."
)

_WRITERS = row_reasons.WRITERS | neighbour_reasons.WRITERS
_MOST_CAUSES = 3
_NOTABLE = 1.8
"""The surprise from which a cause is mentioned."""


def reasons_for(suspect: Suspect, surprises: Floats) -> list[str]:
    """Of a node with a fault only that is said, as whatever else is odd about it follows."""
    faults = np.flatnonzero(suspect.measurements.faults[suspect.node]).tolist()
    ranked = [at for at in np.argsort(-surprises, kind="stable") if surprises[at] > _NOTABLE]
    written = (_WRITERS[CAUSES[cause]](suspect) for cause in (faults or ranked)[:_MOST_CAUSES])
    sentences = list(dict.fromkeys(text for texts in written for text in texts))
    if not sentences:  # A fixed contamination rate flags ordinary nodes too.
        sentences = ["No single thing about it stands out, but its score is among the highest."]
    evidence = suspect.evidence
    if evidence.guarded is not None and evidence.guarded[suspect.node]:
        with_edges = GUARDED if len(suspect.neighbours) else GUARDED_ALONE
        sentences.append(with_edges if evidence.uses_edges else GUARDED_WITHOUT_EDGES)
    return sentences
