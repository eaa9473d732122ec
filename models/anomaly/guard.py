"""Which rows lie far outside the features seen in training. It looks at each row alone.

Such a row has a *fault*, and all others are *sound*.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from steadygraph.graphs.features.scaling import LINEAR_RANGE
from steadygraph.graphs.features.transform import Features, FeatureTransform
from steadygraph.models.anomaly.combination import Combination, near_limit
from steadygraph.models.anomaly.evidence import Floats, Mask, sampled_rows, take
from steadygraph.models.anomaly.feature_blocks import FeatureBlocks, row_sums
from steadygraph.models.anomaly.linear import squared_lengths
from steadygraph.models.anomaly.ranges import Ranges, typical_of_a_class

ROW_SIGNALS = ("empty", "impossible", "value", "combination", "size", "missing")
EMPTY, IMPOSSIBLE, VALUE, COMBINATION, SIZE, MISSING = range(len(ROW_SIGNALS))

_COMMON = 0.25
"""What more than this share of the rows have in common is the norm, not a fault."""
_FEWEST_ZEROS = 3
_BLOCK_VALUES = 2**20


@dataclass(frozen=True)
class Inspection:
    """Rows x `ROW_SIGNALS`."""

    signals: Floats
    """Higher is more unusual; NaN where a signal does not apply."""
    faults: Mask
    """Where a row is far outside anything seen."""

    @property
    def faulty(self) -> Mask:
        return np.asarray(self.faults.any(axis=1))


@dataclass(frozen=True)
class Guard:
    layout: FeatureBlocks
    numbers: Ranges
    sizes: Ranges
    """Of the two columns that `_sizes` gives."""
    combination: Combination
    limits: Floats
    """For `EMPTY` and `IMPOSSIBLE`, 0 if that is a fault and else 1; then the largest sound
    distance of `combination`."""

    @classmethod
    def fit(
        cls, features: Features, transform: FeatureTransform, labels: NDArray[np.integer]
    ) -> Self:
        """`labels` are the training nodes' classes, and negative for all other nodes."""
        layout = FeatureBlocks.of(transform)
        rows = np.union1d(sampled_rows(features.raw), _some_of_each_class(labels))
        if len(rows) < len(labels):
            features, labels = take(features, rows), labels[rows]
        numbers = layout.numbers_of(features.raw)
        sizes, negative = _sizes(layout, features, numbers)
        impossible = negative | has_broken_flags(numbers[:, layout.flags])
        empty = _empty_rows(layout, features, numbers, sizes)
        limits = np.ones(3, np.float32)
        limits[EMPTY] = _is_usual(empty, labels) or _empty_by_chance(layout, numbers, empty)
        limits[IMPOSSIBLE] = _is_usual(impossible, labels)
        sound = (empty <= limits[EMPTY]) & (impossible <= limits[IMPOSSIBLE])

        combination = Combination.fit(numbers[sound])
        distances = combination.distances(numbers)
        reach = near_limit(distances[sound])
        if (typical := typical_of_a_class(sound & (distances > reach), labels)).any():
            reach = float(np.median(distances[typical]))
        limits[-1] = 3 * reach
        sound &= distances <= limits[-1]
        filled = sound & ~np.isnan(sizes[:, 0])
        return cls(
            layout,
            Ranges.fit(stretched(numbers[sound]), labels[sound], least_scale=0.5, least_reach=3),
            Ranges.fit(sizes[filled], labels[filled], least_scale=0.1, least_reach=0.6),
            combination,
            limits,
        )

    def check(self, features: Features) -> Mask:
        """The rows to keep out of propagation."""
        return self.inspect(features).faulty

    def inspect(self, features: Features) -> Inspection:
        shape = len(features.blank), len(ROW_SIGNALS)
        found = Inspection(np.full(shape, np.nan, np.float32), np.zeros(shape, bool))
        if self.layout.structural:
            return found
        found.signals[:, MISSING] = features.missing
        numbers = self.layout.numbers_of(features.raw)
        sizes, negative = _sizes(self.layout, features, numbers)
        empty = _empty_rows(self.layout, features, numbers, sizes)
        found.faults[:, EMPTY] = empty > self.limits[EMPTY]
        if self.layout.numbers:
            self._inspect_numbers(numbers, found)
        if self.layout.has_bag:
            found.faults[:, IMPOSSIBLE] |= negative
            found.signals[:, SIZE] = self.sizes.in_scales(sizes).max(axis=1)
            # A short text says little but misleads no neighbour, so only long ones are faults.
            found.faults[:, SIZE] = (sizes - self.sizes.centre > self.sizes.limit[1]).any(axis=1)
        else:  # Only nearness to zero counts here, since `VALUE` finds large numbers.
            found.signals[:, SIZE] = (self.sizes.centre[0] - sizes[:, 0]) / self.sizes.scale[0, 0]
        found.faults[:, IMPOSSIBLE] &= not self.limits[IMPOSSIBLE]
        # An empty row or a wild cell brings other oddities with it, which say nothing more.
        found.faults[:, COMBINATION] &= ~found.faults[:, VALUE]
        found.faults[found.faults[:, EMPTY], EMPTY + 1 :] = False
        return found

    def _inspect_numbers(self, numbers: Floats, found: Inspection) -> None:
        step = _BLOCK_VALUES // numbers.shape[1] + 1
        for start in range(0, len(numbers), step):
            rows = slice(start, start + step)
            values = stretched(numbers[rows])
            found.faults[rows, IMPOSSIBLE] = has_broken_flags(numbers[rows, self.layout.flags])
            found.signals[rows, VALUE] = np.log1p(self.numbers.in_scales(values).max(axis=1))
            found.faults[rows, VALUE] = self.numbers.in_limits(values).max(axis=1) > 1
            if numbers.shape[1] > 1:
                distances = self.combination.distances(numbers[rows])
                found.signals[rows, COMBINATION] = np.log(distances)
                found.faults[rows, COMBINATION] = distances > self.limits[-1]


def stretched(numbers: Floats) -> Floats:
    """Scaled numbers without the compression that the model's input has in its tails."""
    far = np.abs(numbers) > LINEAR_RANGE
    if not far.any():
        return numbers
    values, tails = numbers.copy(), numbers[far]
    excess = np.minimum(np.abs(tails) - LINEAR_RANGE, 60)  # More would overflow float32.
    values[far] = np.sign(tails) * (LINEAR_RANGE + np.expm1(excess))
    return values


def has_broken_flags(flags: Floats) -> Mask:
    """Rows with fractions in several 0/1 columns. Between 0 and 1 they could still be rates."""
    fractions = (flags != np.rint(flags)) & (np.abs(flags) < LINEAR_RANGE)
    outside = fractions & (np.abs(flags - 0.5) > 0.5)
    return np.asarray((fractions.sum(axis=1) > 1) & outside.any(axis=1))


def _sizes(layout: FeatureBlocks, features: Features, numbers: Floats) -> tuple[Floats, Mask]:
    """Two logarithms of each row's size (NaN if it has none), and which have negative words.

    They are a bag's word count and length. Without a bag, both are the distance from a row of
    zeros, near which faint noise lies in a table of large numbers.
    """
    sizes, negative = np.zeros((len(numbers), 2)), np.zeros(len(numbers), bool)
    width = len(layout.zeros)
    if layout.has_bag and not layout.structural:
        bag = layout.bag_of(features.raw)
        squares = row_sums(np.square(bag.data, dtype=np.float64), bag)
        sizes = np.column_stack([row_sums(bag.data != 0, bag), np.sqrt(squares)])
        negative = row_sums(bag.data < 0, bag) > 0
    elif width >= _FEWEST_ZEROS:
        lengths = np.sqrt(squared_lengths(numbers[:, :width] - layout.zeros) / width)
        sizes += np.where(lengths > 0, lengths + 0.02, 0)[:, None]
    return np.log(np.where(sizes > 0, sizes, np.nan)), negative


def _some_of_each_class(labels: NDArray[np.integer]) -> NDArray[np.intp]:
    """So that a rare class is in the sample of a large graph."""
    known = np.flatnonzero(labels >= 0)
    known = known[np.argsort(labels[known], kind="stable")]
    place = np.arange(len(known)) - np.searchsorted(labels[known], labels[known])
    return known[place < 20]


def _is_usual(odd: Mask, labels: NDArray[np.integer]) -> bool:
    return bool(odd.mean() > _COMMON or typical_of_a_class(odd, labels).any())


def _empty_rows(layout: FeatureBlocks, features: Features, numbers: Floats, sizes: Floats) -> Mask:
    """Rows without anything, or whose words or numbers are all zero while the rest remains."""
    if layout.has_words:
        return np.isnan(sizes[:, 0])
    if len(layout.zeros) < _FEWEST_ZEROS:
        return features.blank
    zeroed: Mask = (numbers[:, : len(layout.zeros)] == layout.zeros).all(axis=1)
    return features.blank | zeroed


def _empty_by_chance(layout: FeatureBlocks, numbers: Floats, empty: Mask) -> bool:
    """Among a few flags or counts, a row of zeros is one combination like any other."""
    if layout.has_words:
        return False
    if len(layout.zeros) < _FEWEST_ZEROS:
        return len(layout.zeros) == layout.width
    chance = np.prod((numbers[:, : len(layout.zeros)] == layout.zeros).mean(axis=0))
    expected = chance * len(empty)
    return bool(chance > 0.002 and expected / 3 - 3 < empty.sum() < 3 * expected + 3)
