"""Why a node stands out, in sentences with the user's own names and values."""

from dataclasses import dataclass
from itertools import chain

import numpy as np
import polars as pl
import pyarrow as pa

from steadygraph.graphs.features.transform import FeatureTransform
from steadygraph.models.anomaly import neighbour_reasons, row_reasons
from steadygraph.models.anomaly.evidence import Evidence, Floats, Nodes
from steadygraph.models.anomaly.signals import CAUSES, Measurements, Signals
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
_NO_REASONS = pl.Series("reasons", [[]], pl.List(pl.String))
_MOST_CAUSES = 3
_NOTABLE = 1.8
"""The surprise from which a cause is mentioned."""


@dataclass(frozen=True)
class AnomalyReasons:
    signals: Signals
    transform: FeatureTransform
    classes: tuple[str, ...]
    evidence: Evidence
    measurements: Measurements

    def explain(self, nodes: Nodes, surprises: Floats) -> pl.Series:
        """A list for every scored node, empty for all but `nodes`, which are in order."""
        if not len(nodes):
            return _NO_REASONS.new_from_index(0, self.evidence.count)
        written = [self._sentences(node, surprises[node]) for node in nodes.tolist()]
        lengths = np.zeros(self.evidence.count + 1, np.int64)
        lengths[nodes + 1] = list(map(len, written))
        # Polars would make a Series of each list, which takes a third as long as writing it.
        sentences = pa.array(chain.from_iterable(written), pa.large_string())
        return pl.Series("reasons", pa.LargeListArray.from_arrays(lengths.cumsum(), sentences))

    def _sentences(self, node: int, surprises: Floats) -> list[str]:
        suspect = Suspect(
            node, self.evidence, self.measurements, self.signals, self.transform, self.classes
        )
        causes = self._causes(node, surprises)
        written = (text for cause in causes for text in suspect.said(_WRITERS[CAUSES[cause]]))
        sentences = list(dict.fromkeys(written))
        if not sentences:  # A fixed contamination rate flags ordinary nodes too.
            sentences = ["No single thing about it stands out, but its score is among the highest."]
        if self.evidence.guarded is not None and self.evidence.guarded[node]:
            with_edges = GUARDED if len(suspect.neighbours) else GUARDED_ALONE
            sentences.append(with_edges if self.evidence.uses_edges else GUARDED_WITHOUT_EDGES)
        return sentences

    def _causes(self, node: int, surprises: Floats) -> list[int]:
        ranked: list[int] = np.argsort(-surprises, kind="stable")[:_MOST_CAUSES].tolist()
        faults = np.flatnonzero(self.measurements.faults[node]).tolist()
        if faults:  # Whatever else is odd about the row follows from these.
            return faults[:_MOST_CAUSES]
        return [cause for cause in ranked if surprises[cause] > _NOTABLE]
