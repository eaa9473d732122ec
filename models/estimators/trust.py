"""AirGNN's idea for any model on the table: lean on the neighbours as far as a row is suspect.

    logits = (1 - β) · the model's + β · those of trees that never see a node's own columns

β comes from trees that tell the training rows from spoiled copies of them, chiefly by how far a
row is from the one that its surroundings imply.
"""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from steadygraph.config.model import ModelConfig
from steadygraph.config.params import required
from steadygraph.graphs.chunks import chunks
from steadygraph.graphs.features.scaling import LINEAR_RANGE
from steadygraph.models.estimators.batch import Floats, Nodes
from steadygraph.models.estimators.estimator import Shape, State
from steadygraph.models.features.threads import in_threads
from steadygraph.models.nn.ops.blocks import CACHED_ROWS
from steadygraph.models.training.boosting import Forest, Settings
from steadygraph.models.training.dataset import Dataset
from steadygraph.models.training.loss import node_weights
from steadygraph.models.training.table import FittedRows, thinned

Reals = NDArray[np.float64]
Places = NDArray[np.int64]

_FEWEST_ROWS = 100
_MOST_CELLS = 1_200_000
"""Of the rows that it is fitted on, so that it costs little beside the model itself."""
_FEWEST_ISOLATED = 20
_RIDGE = 0.02
_ROUNDS = 40
_DETECTOR, _FALLBACK = Settings(rate=0.25), Settings(rate=0.15, random_cuts=True)
_SIGNALS = 6
"""How many columns `Likeness.signals` gives, beside three for each class."""
_STEEPNESS = 2.0
"""Of β in the log odds of being spoiled. Above 1, a mild doubt moves next to nothing."""
_LEAST_BAR = 1.5
_DOUBTED_SHARE = 0.03
"""At most so many of any class's training rows get a β above one half."""


@dataclass(frozen=True, eq=False)
class Likeness:
    """A linear model of a node's own columns and class, given its surroundings.

    It works in double precision, so that a row alone falls into the same leaves as among many.
    """

    own: Places
    around: Places
    """Columns of the table. Those around a node do not read its own, and the degree is first."""
    scales: Reals
    """The mean, spread, lowest and highest value of each column of the table."""
    implied: Reals
    """From `around` to `own` and the classes."""
    says: Reals
    """From `own` to the classes."""
    whitening: Reals
    """Two matrices: for the gaps between rows and implied rows, and for the rows."""

    @classmethod
    def fit(cls, table: Floats, own: Places, around: Places, classes: Reals) -> tuple[Self, Reals]:
        """Also gives what each row's surroundings would imply had it been left out of the fit."""
        known = np.where(np.isnan(table).all(axis=0), 0, table)
        measures = np.nanmean, np.nanstd, np.nanmin, np.nanmax
        scales = np.array([measure(known, axis=0) for measure in measures], np.float64)
        scales[1] += 1e-6
        rows, context = _scaled(table, own, scales), _scaled(table, around, scales)
        targets, projected = np.hstack([rows, classes]), context @ _inverse_gram(context)
        implied, leverage = projected.T @ targets, (projected * context).sum(axis=1, keepdims=True)
        gaps = (targets - context @ implied) / (1 - leverage)
        inverses = np.stack([_inverse_gram(gaps[:, : len(own)]), _inverse_gram(rows)])
        says = inverses[1] @ rows.T @ classes
        whitening = np.asarray(np.linalg.cholesky(len(rows) * inverses), np.float64)
        return cls(own, around, scales, implied, says, whitening), targets - gaps

    def signals(self, table: Floats, implied: Reals | None = None) -> Floats:
        if implied is None:
            implied = _scaled(table, self.around, self.scales) @ self.implied
        rows = _scaled(table, self.own, self.scales)
        expected, by_others = np.hsplit(implied, [len(self.own)])
        gaps, by_itself = rows - expected, rows @ self.says
        parts = gaps @ self.whitening[0], rows @ self.whitening[1], gaps
        misfit, oddness, distance = (np.square(part).mean(axis=1) + 1e-6 for part in parts)
        missing, degree = np.isnan(table[:, self.own]).mean(axis=1), table[:, self.around[0]]
        of_rows = misfit, oddness, misfit / oddness, distance, missing, degree
        of_classes = by_itself, by_others, by_itself - by_others
        return np.column_stack([*of_rows, *of_classes]).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Trust:
    likeness: Likeness
    detector: Forest
    """Whether a row is spoiled, by its signals."""
    bar: float
    """The detector's log odds at which β is one half."""
    fallback: Forest
    """The class, by the columns around a node."""
    knows_isolated: bool
    """Whether training showed what having no edges means. If not, such a node has β = 0."""

    @classmethod
    def fit(cls, dataset: Dataset, config: ModelConfig) -> Self | None:
        """None where there is no profile to doubt, or too little to learn from."""
        featurizer, count = required(dataset.featurizer), len(dataset.classes)
        # An event's columns are what happened, and nobody's account of themselves.
        if dataset.as_of or not featurizer.own.comparable or len(dataset.train) < _FEWEST_ROWS:
            return None
        held, most = FittedRows.of(dataset), _MOST_CELLS / len(featurizer.columns)
        some, stands_for = thinned(dataset.labels[dataset.train[held.train]], most)
        nodes, width = dataset.train[held.train[some]], len(featurizer.own.columns)
        table, labels = required(dataset.table)[nodes], dataset.labels[nodes]
        own = np.flatnonzero(np.fmax.reduce(table[:, :width]) > np.fmin.reduce(table[:, :width]))
        if not (len(own) and table[:, width].any()):
            return None
        of_profiles = np.array([each.source is not None for each in featurizer.columns])
        means = np.array([each.mean_of_partners for each in featurizer.columns])
        around, classes = np.flatnonzero(~of_profiles | means), np.eye(count)[labels]
        likeness, implied = Likeness.fit(table, own, around, classes - classes.mean(axis=0))

        rng = np.random.default_rng(config.seed)
        copies, likelihood = _spoiled(table[:, : width + 1], labels, likeness, rng)
        signals = likeness.signals(table, implied)
        # Classes count alike, or the unusual rows of a rare one would all pass for spoiled.
        balanced = node_weights(labels, labels, True)
        detector = Forest.fit(
            np.vstack([signals, likeness.signals(copies, implied)]),
            np.repeat([0, 1], len(table)),
            2,
            weights=np.r_[balanced, balanced * likelihood],
            settings=_DETECTOR,
            rounds=_ROUNDS,
        )
        odds = np.diff(detector.logits(signals))
        bars = (np.quantile(odds[labels == each], 1 - _DOUBTED_SHARE) for each in set(labels))

        # Neighbours' rows may be spoiled too, so half of the nodes see their means blurred.
        pooled = np.flatnonzero(of_profiles & means)
        blur = rng.uniform(-1.5, 1.5, (len(table), 1)).clip(0) * likeness.scales[1, pooled]
        table[:, pooled] += blur * rng.standard_normal(blur.shape)
        weights = node_weights(labels, labels, config.params.class_weights == "balanced")
        weights = weights * stands_for * held.weights[some]
        if dataset.label_weights is not None:
            weights = weights * dataset.label_weights[nodes]
        fallback = Forest.fit(
            table[:, around], labels, count, weights=weights, settings=_FALLBACK, rounds=_ROUNDS
        )
        knows_isolated = bool((table[:, width] == 0).sum() >= _FEWEST_ISOLATED)
        return cls(likeness, detector, float(max(_LEAST_BAR, *bars)), fallback, knows_isolated)

    def read(self, nodes: Nodes) -> Floats:
        return self.opinions(required(nodes.table)[:])

    def opinions(self, table: Floats) -> Floats:
        """For each row its β, and then the fallback's logits."""
        classes = self.fallback.classes
        around, opinions = self.likeness.around, np.empty((len(table), 1 + classes), np.float32)

        def fill(block: slice) -> None:
            rows = table[block]
            odds = np.diff(self.detector.logits(self.likeness.signals(rows)))
            can_lean = (rows[:, around[:1]] > 0) | self.knows_isolated
            opinions[block, :1] = np.where(can_lean, expit(_STEEPNESS * (odds - self.bar)), 0)
            opinions[block, 1:] = self.fallback.logits(rows, around)

        in_threads(fill, chunks(len(table), CACHED_ROWS))
        return opinions

    def to_state(self) -> State:
        forests = {"detector": self.detector.to_text(), "fallback": self.fallback.to_text()}
        return forests | {"bar": self.bar, "knows_isolated": self.knows_isolated}, dict(
            vars(self.likeness)
        )

    @classmethod
    def from_state(cls, state: State, shape: Shape) -> Self:
        (stored, arrays), classes = state, shape.classes
        likeness = Likeness(*(arrays[field.name] for field in fields(Likeness)))
        own, around, bar = likeness.own.size, likeness.around.size, float(stored["bar"])
        shapes = [(own,), (around,), (4, shape.columns), (around, own + classes), (own, classes)]
        places = np.r_[likeness.own, likeness.around]
        if not (
            [each.shape for each in vars(likeness).values()] == [*shapes, (2, own, own)]
            and all(each.size and np.isfinite(each).all() for each in arrays.values())
            and np.isfinite(bar)
            and places.dtype == np.int64
            and 0 <= places.min() <= places.max() < shape.columns
            and likeness.scales[1].all()
        ):
            raise ValueError("its β does not fit its columns")
        detector = Forest.from_text(stored["detector"], _SIGNALS + 3 * classes, 2)
        fallback = Forest.from_text(stored["fallback"], around, classes)
        return cls(likeness, detector, bar, fallback, bool(stored["knows_isolated"]))


def leaning(logits: Floats, opinions: Floats) -> Floats:
    """A model's logits, moved toward the fallback's by β."""
    return logits + opinions[:, :1] * (opinions[:, 1:] - logits)


def _spoiled(
    table: Floats, labels: NDArray[np.int32], likeness: Likeness, rng: np.random.Generator
) -> tuple[Floats, Reals]:
    """Each row with its own columns missing, noisy or another class's, and that copy's weight."""
    own, copies, donors = likeness.own, table.copy(), np.arange(len(table))
    for label in np.unique(labels):
        theirs = labels == label
        donors[theirs] = rng.choice(np.flatnonzero(~theirs), theirs.sum())
    kind = rng.choice(["missing", "noise", "copied", "copied"], (len(table), 1))
    mean, spread = likeness.scales[:2, own]
    noise, copied = rng.normal(mean, spread, (len(table), len(own))), table[:, own][donors]
    copies[:, own] = np.select([kind == "missing", kind == "noise"], [np.nan, noise], copied)
    # Fraud poses as the commonest class, whose own members have little cause to pose as fraud.
    unlikely = (kind[:, 0] == "copied") & (labels == np.bincount(labels).argmax())
    return copies, np.where(unlikely, 0.2, 1.0)


def _scaled(table: Floats, columns: Places, scales: Reals) -> Reals:
    """A record value counts as the most extreme one seen: it is no reason to doubt a row."""
    mean, spread, lowest, highest = scales[:, columns]
    limits = ((np.array([lowest, highest]) - mean) / spread).clip(-LINEAR_RANGE, LINEAR_RANGE)
    scaled: Reals = table.take(columns, axis=1) - mean
    scaled /= spread
    np.minimum(np.maximum(scaled, limits[0], out=scaled), limits[1], out=scaled)
    scaled[np.isnan(scaled)] = 0
    return scaled


def _inverse_gram(rows: Reals) -> Reals:
    """With a ridge that grows where the columns are many for the rows."""
    count, width = rows.shape
    return np.asarray(np.linalg.inv(rows.T @ rows + (_RIDGE * count + width / 4) * np.eye(width)))
