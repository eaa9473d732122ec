"""The signals that a node is abnormal, each as a robust z-score."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import nnls

from steadygraph.graphs.scratch import scratch_array
from steadygraph.models.anomaly.agreement import MISMATCHES, Agreement, Surroundings
from steadygraph.models.anomaly.calibration import IQR_OF_NORMAL, Allowances, Scales
from steadygraph.models.anomaly.evidence import Evidence, Floats, Mask, Nodes
from steadygraph.models.anomaly.guard import ROW_SIGNALS, Guard, Inspection
from steadygraph.models.nn.ops.blocks import row_blocks, rows_of

CAUSES = (*ROW_SIGNALS, "padding", "classes", "residual", "clique", "neighbours")
PADDING, CLASS_GAP, RESIDUAL, CLIQUE, NEIGHBOURS = range(len(ROW_SIGNALS), len(CAUSES))

# What is measured: the causes up to the last, which is a blend of the mismatches that follow.
MEASURED = (*CAUSES[:NEIGHBOURS], *MISMATCHES)
# Where most nodes have one and the same value, any other would count as infinitely unusual.
_LEAST_SPREADS = dict.fromkeys(MEASURED, 0.15) | {
    "size": 0.5,
    "missing": 0.1,
    "combination": 0.05,
    "padding": 0.02,
    "features": 0.05,
    "own classes": 0.05,
}
_CLEAR_MISMATCH = 6
"""The blend is scaled so that a node with another node's features usually scores at most this."""
_HUB_FACTOR = 3


@dataclass(frozen=True)
class Measurements:
    """Of the scored nodes. `sound` marks the rows without a fault, their neighbours' included."""

    scores: Floats
    """Robust z-scores, nodes x `CAUSES`."""
    mismatches: Floats
    """Likewise, nodes x `MISMATCHES`."""
    faults: Mask
    """Nodes x `ROW_SIGNALS`."""
    sound: Mask


@dataclass(frozen=True)
class Signals:
    guard: Guard
    agreement: Agreement
    scales: Scales
    blend: Floats
    """The weight of each mismatch."""
    allowances: Allowances

    @classmethod
    def fit(cls, evidence: Evidence, guard: Guard, classes: int) -> tuple[Self, Floats]:
        """Also gives the z-scores of the sound nodes."""
        inspection = guard.inspect(evidence.features)
        sound = sound_rows(inspection)
        agreement, near = Agreement.fit(evidence, guard.layout, sound)
        measured = _measure(evidence, inspection, agreement, near)

        rows = np.flatnonzero(sound[: evidence.count])
        least = np.array(list(_LEAST_SPREADS.values()))
        scales = Scales.fit(measured[rows], near.counts[rows], least)
        real = scales.apply(measured, near.counts)
        # Giving each node the features of a random one shows which mismatches are informative.
        strangers = np.random.default_rng(0).choice(np.flatnonzero(sound), evidence.count)
        measured[:, NEIGHBOURS:] = agreement.mismatches(near, strangers)
        swapped = scales.apply(measured, near.counts)

        linked = rows[near.counts[rows] > 0]
        blend = _best_blend(real[linked, NEIGHBOURS:], swapped[linked, NEIGHBOURS:])
        scores, groups = _blended(real, blend, scales, near.counts)[rows], _groups(evidence)[rows]
        allowances = Allowances.fit(scores, groups, max(classes, 1))
        return cls(guard, agreement, scales, blend, allowances), allowances.apply(scores, groups)

    def typical(self, cause: str, degree: int) -> float:
        """The signal's median among nodes of this degree."""
        centres = self.scales.centres[MEASURED.index(cause)]
        return float(np.interp(np.log1p(degree), self.scales.log_degrees, centres))

    def read(self, evidence: Evidence) -> Measurements:
        inspection = self.guard.inspect(evidence.features)
        sound = ~inspection.faulty
        portraits, groups = self.agreement.portraits(evidence), _groups(evidence)
        scores = scratch_array((evidence.count, len(CAUSES)), np.float32)
        mismatches = scratch_array((evidence.count, len(MISMATCHES)), np.float32)
        for rows in row_blocks(evidence.count):
            near = Surroundings.of(evidence, portraits, sound, rows)
            measured = _measure(evidence, inspection, self.agreement, near)
            measured = self.scales.apply(measured, near.counts)
            blended = _blended(measured, self.blend, self.scales, near.counts)
            scores[rows] = self.allowances.apply(blended, groups[rows])
            mismatches[rows] = measured[:, NEIGHBOURS:] * (self.blend > 0)
        return Measurements(scores, mismatches, inspection.faults[: evidence.count], sound)


def sound_rows(inspection: Inspection) -> Mask:
    """The rows to calibrate on: those without a fault, unless faults are the rule."""
    sound = ~inspection.faulty
    return sound if sound.mean() >= 0.25 else np.ones_like(sound)


def _measure(
    evidence: Evidence, inspection: Inspection, agreement: Agreement, near: Surroundings
) -> Floats:
    rows, count = near.rows, len(near.counts)
    measured = np.full((count, len(MEASURED)), np.nan, np.float32)
    measured[:, :PADDING] = inspection.signals[rows]
    layout, weight = agreement.embedding.layout, np.ones(count)
    if not layout.table:
        words, common = agreement.embedding.word_totals(rows_of(evidence.features.raw, rows))
        measured[:, PADDING] = np.sqrt(common)
        # What a text says is a mean over its words, so the same gap means more in a long one.
        weight = np.sqrt(words)
    if evidence.own_logits is not None:
        measured[:, CLASS_GAP] = agreement.class_gaps(near) * weight
    if evidence.residual is not None:
        measured[:, RESIDUAL] = np.log(np.clip(evidence.residual[rows] * weight, 1e-3, 1e30))
    if evidence.triangles is not None:
        # Tight groups of like nodes are natural. Without features, likeness is only the links.
        variety = 1 if layout.structural else near.variety()
        measured[:, CLIQUE] = np.sqrt(1 + evidence.triangles[rows] * variety)
    measured[near.counts == 0, RESIDUAL:] = np.nan
    measured[:, NEIGHBOURS:] = agreement.mismatches(near, np.arange(rows.start, rows.stop))
    return measured


def _best_blend(real: Floats, swapped: Floats) -> Floats:
    """The weights that best tell a node's own features from a stranger's put in their place.

    Where the neighbours say nothing about a node's features, all weights are near zero.
    """
    if len(real) < 2:
        return np.zeros(len(MISMATCHES), np.float32)
    both = np.clip(np.vstack([real, swapped]), -6, 6).astype(np.float64)
    both -= both.mean(axis=0)
    weights = nnls(both, np.repeat([-1.0, 1.0], len(real)))[0]
    lower, median, upper = np.quantile(real @ weights, [0.25, 0.5, 0.75])
    separation, clear = np.quantile(swapped @ weights, [0.5, 0.75]) - median
    spread = max((upper - lower) / IQR_OF_NORMAL, clear / _CLEAR_MISMATCH, weights.sum() / 2, 1e-9)
    return np.asarray(weights / spread * np.clip(separation / spread, 0, 1), np.float32)


def _blended(measured: Floats, blend: Floats, scales: Scales, degrees: Floats) -> Floats:
    scores = np.column_stack([measured[:, :NEIGHBOURS], measured[:, NEIGHBOURS:] @ blend])
    # A hub has no peers to be compared with, and links to all sorts by its nature.
    largest = _HUB_FACTOR * np.exp(scales.log_degrees[-1])
    scores[:, CLASS_GAP:] *= (largest / np.maximum(degrees, largest))[:, None]
    return scores


def _groups(evidence: Evidence) -> Nodes:
    """The class among whose nodes each scored node is judged."""
    if evidence.groups is not None:
        return evidence.groups[: evidence.count]
    if evidence.logits is None:
        return np.zeros(evidence.count, np.intp)
    groups: Nodes = evidence.logits[: evidence.count].argmax(axis=1)
    return groups
