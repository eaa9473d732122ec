"""From a node's signals to its score, its flag and its reasons."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.features.transform import FeatureTransform
from steadygraph.models.anomaly.evidence import Evidence, Floats, Mask
from steadygraph.models.anomaly.feature_blocks import FeatureBlocks
from steadygraph.models.anomaly.guard import Guard
from steadygraph.models.anomaly.reasons import reasons_for
from steadygraph.models.anomaly.signals import CAUSES, CLASS_GAP, NEIGHBOURS, RESIDUAL, Signals
from steadygraph.models.anomaly.state import Arrays, StoredArrays, flatten, restore_signals
from steadygraph.models.anomaly.suspect import Suspect
from steadygraph.models.nn.ops.blocks import in_blocks
from steadygraph.schemas.anomalies import AnomalySummary

FORMAT_VERSION = 1
CALIBRATED_THRESHOLD = 0.5

# For each cause, the z-score from which it begins to count and how steeply it does. Those that
# are often high on sound nodes begin late; `padding` has a short tail on them, and so is steep.
_CURVES = dict.fromkeys(CAUSES, (1.5, 1.7)) | {
    "empty": (np.inf, 1),  # These two are faults or nothing.
    "impossible": (np.inf, 1),
    "size": (2.5, 1.7),
    "padding": (1.1, 3.4),
    "classes": (0.5, 0.85),
    "residual": (1.0, 1.7),
    "neighbours": (-0.3, 1.7),
}
_ONSETS, _SLOPES = np.array(list(_CURVES.values()), np.float32).T
_LEAST_BAR = 8.0
_MOST_BAR = 16.0
_FAULT = 48.0
"""What a fault adds to the total surprise. No bar is higher, so a fault scores one half or more."""
_FLAGGED_IF_CLEAN = 0.01
_EXPLAINED_FROM = 0.45


@dataclass(frozen=True)
class Findings:
    """One entry for each scored node."""

    anomaly_score: NDArray[np.float32]
    flagged: Mask
    reasons: pl.Series
    threshold: float
    contamination: float | None
    guarded: Mask | None
    causes: NDArray[np.intp]
    """The strongest of `CAUSES`."""

    def summary(self) -> AnomalySummary:
        counts = np.bincount(self.causes[self.flagged], minlength=len(CAUSES))
        order = np.argsort(-counts, kind="stable")
        return AnomalySummary(
            flagged=int(self.flagged.sum()),
            flagged_share=float(self.flagged.mean()),
            threshold=self.threshold,
            contamination=self.contamination,
            guarded=None if self.guarded is None else int(self.guarded.sum()),
            causes={CAUSES[cause]: int(counts[cause]) for cause in order if counts[cause]},
        )


@dataclass(frozen=True)
class Scorer:
    """Fitted once; after that a node's score depends only on it and its neighbours."""

    signals: Signals
    transform: FeatureTransform
    classes: tuple[str, ...]
    """Empty where the logits stand for clusters, which have no names."""
    bar: float
    """The total surprise that gives a score of one half."""
    threshold: float = CALIBRATED_THRESHOLD

    @property
    def guard(self) -> Guard:
        return self.signals.guard

    @classmethod
    def fit(
        cls, evidence: Evidence, transform: FeatureTransform, classes: Sequence[str], guard: Guard
    ) -> Self:
        """`evidence` is of a whole graph, in which some nodes may be corrupt."""
        sample = evidence.sample()
        width = 0 if sample.logits is None else sample.logits.shape[1]
        signals, scores = Signals.fit(sample, guard, width)
        return cls(signals, transform, tuple(classes), _bar(_surprises(scores)))

    def with_threshold(self, threshold: float) -> Self:
        return replace(self, threshold=threshold)

    def score(
        self, evidence: Evidence, contamination: float | None = None, exempt: Mask | None = None
    ) -> Findings:
        """With `contamination`, that share of the scored nodes is flagged. The `exempt` score 0."""
        measurements = self.signals.read(evidence)
        surprises = in_blocks(lambda rows: _surprises(measurements.scores[rows]), evidence.count)
        faulty = ~measurements.sound[: evidence.count]
        totals = surprises.sum(axis=1, dtype=np.float64) + _FAULT * faulty
        totals = totals if exempt is None else np.where(exempt, 0, totals)
        scores = (totals / (totals + self.bar)).astype(np.float32)
        if contamination is None:
            threshold, flagged = self.threshold, scores >= self.threshold
        else:
            threshold, flagged = _top_share(scores, contamination)

        guarded = None if evidence.guarded is None else evidence.guarded[: evidence.count]
        explained = np.flatnonzero(flagged | (scores >= _EXPLAINED_FROM))
        context = evidence, measurements, self.signals, self.transform, self.classes
        written = [reasons_for(Suspect(at, *context), surprises[at]) for at in explained.tolist()]
        places = np.zeros(evidence.count, np.uint32)
        places[explained] = np.arange(1, len(written) + 1)
        reasons = _as_lists(written).gather(places)
        causes = np.where(faulty, measurements.faults.argmax(axis=1), surprises.argmax(axis=1))
        return Findings(scores, flagged, reasons, threshold, contamination, guarded, causes)

    def to_state(self) -> tuple[dict[str, Any], Arrays]:
        settings = {"format_version": FORMAT_VERSION, "bar": self.bar, "threshold": self.threshold}
        return settings, flatten(self.signals)

    @classmethod
    def from_state(
        cls,
        settings: Mapping[str, Any],
        arrays: Mapping[str, NDArray[Any]],
        transform: FeatureTransform,
        classes: Sequence[str],
    ) -> Self:
        try:
            if settings["format_version"] > FORMAT_VERSION:
                raise InvalidInputError(
                    "This model's anomaly calibration was stored by a newer release. "
                    "Upgrade steadygraph.",
                    code="unsupported_version",
                )
            bar, threshold = float(settings["bar"]), float(settings["threshold"])
            if not (0 < bar < np.inf and 0 <= threshold <= 1):
                raise ValueError("the threshold is out of range")
            signals = restore_signals(
                StoredArrays(arrays), FeatureBlocks.of(transform), len(classes)
            )
        except (LookupError, TypeError, ValueError, OverflowError) as error:
            raise InvalidInputError(
                "The model's anomaly calibration is damaged. Download the model again.",
                code="damaged_model",
            ) from error
        return cls(signals, transform, tuple(classes), bar, threshold)


def _as_lists(written: list[list[str]]) -> pl.Series:
    """An empty list, and then these, none of which is empty. Polars reads nested lists slowly."""
    sentences = pl.Series("reasons", [each for some in written for each in some], pl.String)
    owner = pl.Series("owner", [at for at, some in enumerate(written) for _ in some], pl.Int64)
    lists = pl.DataFrame([owner, sentences]).group_by("owner", maintain_order=True).all()
    return pl.Series("reasons", [[]], pl.List(pl.String)).append(lists["reasons"])


def _surprises(scores: Floats) -> Floats:
    """Each z-score as minus the log of a tail probability, so that causes can be added up.

    The tail is logistic, and then flattened, so that even absurd values keep their order.
    """
    surprises = np.logaddexp(0, _SLOPES * (scores - _ONSETS))
    flattened: Floats = 20 * np.arcsinh(surprises / 20)
    return flattened


def _bar(surprises: Floats) -> float:
    """The total surprise that 1% of the sound nodes exceed, within bounds.

    The upper bound keeps a graph's long tails from excusing wrong values. It is raised where many
    nodes differ from their neighbours, as that alone is then no sign of a fault.
    """
    if not len(surprises):
        return _LEAST_BAR
    differing = surprises[:, [CLASS_GAP, RESIDUAL, NEIGHBOURS]].sum(axis=1)
    tail, mismatch = np.quantile([surprises.sum(axis=1), differing], 1 - _FLAGGED_IF_CLEAN, axis=1)
    return float(np.clip(tail, _LEAST_BAR, np.clip(1.1 * mismatch, _MOST_BAR, _FAULT)))


def _top_share(scores: NDArray[np.float32], share: float) -> tuple[float, Mask]:
    """Exactly that share, and at least one node, also where scores are tied."""
    top = np.argsort(-scores, kind="stable")[: max(1, round(share * len(scores)))]
    flagged = np.zeros(len(scores), bool)
    flagged[top] = True
    return float(scores[top[-1]]), flagged
