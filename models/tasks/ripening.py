"""Labels that ripen late: a payment reads "not fraud" until its chargeback arrives."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import xlogy

from steadygraph.config.model import ModelConfig
from steadygraph.config.times import span_in_seconds
from steadygraph.graphs.graph import UNLABELLED, Graph
from steadygraph.models.tasks.examples import Examples, Mask, Times
from steadygraph.models.tasks.positive_class import presumed_class

_FEWEST_POSITIVES = 10
_REPORTED_SHARE = 0.98
_MOST_UNRIPE = 0.6
_BINS = 120
_LEAST_GAIN = 10
"""In deviance over dispersion. A steady rate gains that much in under one trial in a hundred."""
_FLOOR = 0.02
"""The share of the usual rate that shows at once, so that one early case rules out no delay."""


@dataclass(frozen=True)
class Ripening:
    delay: float
    """How long until a label other than `positive` can be believed, in the graph's unit."""
    positive: str
    given: bool
    """Whether the job named the delay."""

    @classmethod
    def of(cls, examples: Examples, config: ModelConfig) -> Self | None:
        """None if every label can be believed at once."""
        if (positive := presumed_class(examples, config)) is None:
            return None
        if (asked := config.label_delay) is not None:
            delay = examples.in_unit("label_delay", asked, span_in_seconds)
        elif examples.are_events and (examples.graph.split is None or config.asks_for_time):
            delay = _estimate_delay(examples, positive)
        else:
            delay = 0
        return cls(delay, positive, asked is not None) if delay else None

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        if not 0 < (delay := float(stored["delay"])) < np.inf:
            raise ValueError("its label delay is wrong")
        return cls(delay, str(stored["positive"]), bool(stored["given"]))

    def too_young(self, examples: Examples) -> Mask:
        """The nodes whose outcome may still be on its way, unless a reviewer has decided it."""
        return np.asarray((examples.times > self.horizon(examples)) & ~examples.reviewed)

    def horizon(self, examples: Examples) -> float:
        """An estimate counts back from the last label, as later rows without one bring no news."""
        now = examples.now if self.given else _last_news(examples, self.positive)
        return now - self.delay

    def ripe(self, graph: Graph) -> Graph:
        """The graph without its unripe labels."""
        examples = Examples(graph)
        unripe = self.too_young(examples) & ~examples.of_class(self.positive)
        labels, first = (
            np.where(unripe, UNLABELLED, each).astype(np.int32)
            for each in (examples.labels, examples.first_labels)
        )
        return replace(graph, labels=labels, first_labels=first)

    def dated(self, graph: Graph, cases: Mask) -> Graph:
        """With the time from which each label may be seen, where the `cases` have such times.

        The others show when they ripen. If they showed at once, a missing label would give away
        the chargeback that is still to come.
        """
        examples = Examples(graph)
        if (known_at := examples.known_at) is None or graph.node_times is None:
            return graph
        if np.isnan(known_at[~examples.reviewed]).all():  # Only verdicts have times.
            return graph
        own = np.where(examples.of_class(self.positive), np.nan, known_at)
        ripe_at = np.fmax(own, graph.node_times + self.delay)
        return replace(graph, label_times=np.where(cases | examples.reviewed, known_at, ripe_at))


def _judged(examples: Examples, positive: str) -> Mask:
    """The nodes that the upload calls positive or not. A list of cases speaks of all others too."""
    judged = examples.labelled
    if positive == examples.only_uploaded_class:
        judged = examples.graph.of_their_types(judged)
    return np.asarray(judged & ~examples.reviewed & np.isfinite(examples.times))


def _last_news(examples: Examples, positive: str) -> float:
    judged = _judged(examples, positive)
    times = examples.times
    if examples.known_at is not None:
        times = np.fmax(times, examples.known_at)
    return float(times[judged].max(initial=-np.inf))


def _estimate_delay(examples: Examples, positive: str) -> float:
    """By the labels' own times if there are enough, else by the fall of the positive rate."""
    judged = _judged(examples, positive)
    times, cases = examples.times[judged], examples.of_class(positive)[judged]
    if not _FEWEST_POSITIVES <= cases.sum() < len(cases):
        return 0
    ages = _last_news(examples, positive) - times
    longest = np.quantile(ages, _MOST_UNRIPE)
    if examples.known_at is not None:
        lags = (examples.known_at[judged] - times)[cases]
        lags = lags[~np.isnan(lags)]
        if len(lags) >= max(_FEWEST_POSITIVES, cases.sum() / 2):
            delay = float(np.quantile(lags, _REPORTED_SHARE, method="higher"))
            if delay <= longest:  # Longer lags suggest that the column holds the day of an export.
                return max(delay, 0)
    return _length_of_the_fall(ages, cases, longest)


def _length_of_the_fall(ages: Times, cases: Mask, longest: float) -> float:
    """Fits a positive rate that rises with age from nothing to its usual level, along a ramp.

    Fraud comes in bursts, so the ramp must stand out against the rate's own swings. Of the ramps
    that fit about as well, the longest counts: a label that is believed too early does more harm.
    """
    edges = np.unique(np.quantile(ages, np.linspace(0, 1, _BINS + 1)[1:], method="higher"))
    bins = edges.searchsorted(ages)
    sizes, found, totals = (np.bincount(bins, each) for each in (None, cases, ages))
    ends = edges[edges <= longest]
    if len(edges) < 8 or not len(ends := ends[ends > 0]):
        return 0
    middles, ends = totals / sizes, np.repeat(ends, 5)[:, None]
    starts = ends * np.resize([0, 0.2, 0.4, 0.65, 0.9], ends.shape)
    shapes = np.clip((middles - starts) / (ends - starts), _FLOOR, 1)
    expected = np.vstack([shapes, np.ones(len(sizes))]) * sizes
    expected *= found.sum() / expected.sum(axis=1, keepdims=True)
    deviances = 2 * xlogy(found, found / expected).sum(axis=1)
    best = int(deviances[:-1].argmin())

    # Bins are pooled to the ramp's length, as swings of that length could pass for it.
    unripe, swings = middles < ends[best], 1.0
    for width in (1, np.clip(unripe.sum() // 2, 1, max((~unripe).sum() // 8, 1))):
        pools = np.arange((~unripe).sum()) // width
        seen, usual = (np.bincount(pools, each[~unripe]) for each in (found, expected[best]))
        steps = np.diff((seen - usual) / np.sqrt(usual))  # A slow trend cancels out in these.
        swings = max(swings, float(steps @ steps / (2 * max(len(steps), 1))))
    youngest = shapes[best] <= max(0.4, shapes[best, 0])
    rate = found[~unripe].sum() / sizes[~unripe].sum()
    has_fallen = found[youngest].sum() <= 0.5 * rate * sizes[youngest].sum()
    if not has_fallen or deviances[-1] - deviances[best] < _LEAST_GAIN * swings:
        return 0
    return float(ends[deviances[:-1] <= deviances[best] + 1].max())
