"""Which examples train, validate and test: a function of the examples and the job's fields.

A random split is drawn from a graph's first labels, so that appends and verdicts move no test node.
A split by time is drawn from all labels, so that its test is always the latest period.
"""

import zlib
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadygraph.config.model import ModelConfig
from steadygraph.config.times import moment_in_seconds
from steadygraph.errors import JobError
from steadygraph.graphs.edge_records import shown_times
from steadygraph.graphs.graph import NO_SPLIT, TEST, TRAIN, UNLABELLED, VAL, Graph
from steadygraph.models.tasks.backtest import Backtest
from steadygraph.models.tasks.examples import Examples, Mask
from steadygraph.models.tasks.periods import HELD_OUT_SHARE, Periods
from steadygraph.models.tasks.positive_class import presumed_class
from steadygraph.models.tasks.ripening import Ripening
from steadygraph.schemas.common import Message

_SHORT_PAST = 0.4
_SAME_PERIOD = Message(
    code="random_split",
    message="The split is not by time, so the figures say how well the model finds cases that were "
    "hidden from it in the period of the data. It may do far worse on those still to come. A split "
    "by time tests that; for accounts it needs the day each case was found, as in found_at.",
)
_OWN_SPLIT_UNUSED = Message(
    code="own_split_unused",
    message="There are times, and the graph's own test is not the latest period, so that period "
    "tests instead. Set split_by to 'own' to use it all the same.",
)
_TRAINING_DRAWN = Message(
    code="split_completed",
    message="The split names no labelled training node, so they were drawn from the labelled "
    "nodes outside it.",
)
_VALIDATION_DRAWN = Message(
    code="split_completed",
    message="The split names no labelled validation node, so a fifth of the training nodes was "
    "held out.",
)


class Split(NamedTuple):
    parts: NDArray[np.int8]
    """For each node."""
    warnings: list[Message]
    periods: Periods | None = None
    backtest: Backtest | None = None
    """At most one of the two is set."""


def split_examples(
    examples: Examples, config: ModelConfig, ripening: Ripening | None, horizon: float
) -> Split:
    """By time unless the job says otherwise, or the times allow no such test. `horizon` is the
    time up to which labels are ripe."""
    graph, asked = examples.graph, "time" if config.asks_for_time else config.split_by
    # The graph's own test gives way once there are newer labels.
    keeps_own = asked == "own" or (asked is None and not examples.added.any())
    if examples.are_events and keeps_own and (own := Periods.of_own_split(examples)):
        return Split(*choose_split(graph, config.seed, need_validation=True), own)
    if asked in (None, "time") and (split := _by_time(examples, config, ripening, horizon)):
        if graph.split is not None and not asked:
            split.warnings.append(_OWN_SPLIT_UNUSED)
        return split
    if asked == "time":
        raise _no_periods(examples, config)
    given = replace(graph, split=None) if asked == "random" else graph
    split = Split(*choose_split(given, config.seed, need_validation=True))
    if examples.has_times:
        split.warnings.append(_SAME_PERIOD)
    return split


def split_mixture(examples: Examples, split: Split, mixture: Mask, seed: int) -> NDArray[np.int8]:
    """Equal shares in each part keep the labelled share of the positives the same in all."""
    if split.periods is not None:
        return np.where(mixture, split.periods.parts(), split.parts)
    if split.backtest is not None:
        return np.where(mixture, split.backtest.parts(~mixture), split.parts)
    names, parts = np.array([TRAIN, VAL, TEST], np.int8), split.parts.copy()
    counts = np.bincount(parts[examples.first_labels != UNLABELLED], minlength=TEST + 1)[names]
    free = np.flatnonzero(mixture & ~np.isin(parts, names[counts > 0]))
    ends = np.cumsum(counts)[:-1] / max(counts.sum(), 1)
    parts[free] = names[np.searchsorted(ends, hashes(examples.graph.ids[free], seed), "right")]
    return parts


def _by_time(
    examples: Examples, config: ModelConfig, ripening: Ripening | None, horizon: float
) -> Split | None:
    graph, labelled, test_from = examples.graph, examples.labelled, None
    if config.test_from is not None:
        test_from = examples.in_unit("test_from", config.test_from, moment_in_seconds)
    positive, backtest, periods = presumed_class(examples, config), None, None
    if examples.known_at is not None and not examples.are_events:
        backtest = Backtest.of(examples, positive, test_from, hashes(graph.ids, config.seed))
    if backtest is None and (examples.are_events or config.asks_for_time):
        periods = Periods.of(examples.times, labelled, test_from, horizon)
    if backtest is not None:
        parts, warnings = backtest.parts(labelled), []
    elif periods is not None:
        if ripening is not None and examples.known_at is not None:
            periods = _with_time_to_ripen(periods, examples, ripening)
        parts, warnings = (
            periods.parts(),
            [] if examples.are_events else _of_a_short_past(graph, periods),
        )
    else:
        return None
    parts = np.where(labelled, parts, NO_SPLIT).astype(np.int8)
    trained = examples.classes_among(examples.labels[parts == TRAIN])
    needed = min(len(examples.classes_among(examples.first_labels)), 2)
    if len(trained) < needed and not config.asks_for_time:
        return None
    warnings += untrained_classes(graph, np.isin(parts, (TRAIN, VAL)), parts == TEST)
    return Split(parts, warnings, periods, backtest)


def _with_time_to_ripen(periods: Periods, examples: Examples, ripening: Ripening) -> Periods:
    """The fit knows only the labels that had come when the test began, so validation ends a delay
    earlier. Not so if that would leave it less than a third of the labels."""
    start, times = periods.start_of_test, periods.times
    known = (examples.labels_by(start, ripening.positive) != UNLABELLED) & (times <= start)
    if (times[known] <= start - ripening.delay).sum() <= known.sum() / 3:
        return periods
    return periods.learning_from(known, start - ripening.delay)


def _no_periods(examples: Examples, config: ModelConfig) -> JobError:
    if config.test_from is not None:
        (end,) = shown_times(np.array([examples.now]), examples.dated)
        return JobError(
            f"test_from needs ripe labels both before it and from it on, and the data end at "
            f"{end}. Choose another, or leave it out.",
            code="empty_period",
        )
    return JobError(
        "split_by 'time' needs ripe labels of at least two different times: their own, their "
        "nodes' or those of their first edges. Upload the graph with label_time_column, "
        "time_column or edge_time_column, or leave split_by out.",
        code="no_times",
    )


def _of_a_short_past(graph: Graph, periods: Periods) -> list[Message]:
    """Where most accounts are active from the start, their first edges all fall early."""
    times = graph.edges.times
    if times is None or (share := 1 - np.mean(times > periods.end_of_validation)) >= _SHORT_PAST:
        return []
    (end,) = shown_times(np.array([periods.end_of_validation]), graph.dated)
    message = (
        f"Validation ends at {end}, so the model was tested after learning from only {share:.0%} "
        "of the edge rows, and the figures may understate it. A node without a time is dated by "
        "its first edge; split_by 'random' learns from all rows."
    )
    return [Message(code="short_past", message=message)]


def choose_split(
    graph: Graph, seed: int, need_validation: bool
) -> tuple[NDArray[np.int8], list[Message]]:
    """The graph's own split where it names training nodes, completed by a seeded stratified one."""
    random, labels = np.random.default_rng(seed), Examples(graph).first_labels
    labelled = labels != UNLABELLED
    split = np.zeros(graph.node_count, np.int8) if graph.split is None else np.array(graph.split)
    warnings = []

    def lacks(part: int) -> bool:
        return not (labelled & (split == part)).any()

    if lacks(TRAIN):
        free = np.flatnonzero(labelled & (split == NO_SPLIT))
        split[free] = TRAIN
        _hold_out(split, labels, free, [part for part in (VAL, TEST) if lacks(part)], random)
        if graph.split is not None:
            warnings.append(_TRAINING_DRAWN)
    elif need_validation and lacks(VAL):
        _hold_out(split, labels, np.flatnonzero(labelled & (split == TRAIN)), [VAL], random)
        if not lacks(VAL):
            warnings.append(_VALIDATION_DRAWN)
    split[~labelled & (graph.labels != UNLABELLED) & (split == NO_SPLIT)] = TRAIN
    return split, warnings


def untrained_classes(
    graph: Graph, train: NDArray[np.bool_], held_out: NDArray[np.bool_]
) -> list[Message]:
    absent = np.setdiff1d(graph.labels[held_out], graph.labels[train])
    if not len(absent):
        return []
    names = ", ".join(repr(graph.classes[label]) for label in absent[:5])
    more = f" and {len(absent) - 5} more" if len(absent) > 5 else ""
    message = f"No training node has the class {names}{more}, so the model cannot learn it."
    return [Message(code="untrained_classes", message=message)]


def hashes(ids: pl.Series, seed: int = 0) -> NDArray[np.float64]:
    """A number from 0 to 1 for each id, the same in every graph and every release."""
    sums = np.fromiter(map(zlib.crc32, ids.cast(pl.Binary).to_list()), np.uint64, len(ids))
    # CRCs of similar ids are linearly related, which SplitMix64's mixing undoes.
    mixed = (sums + np.uint64(seed << 32)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ mixed >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray((mixed >> np.uint64(11)) / 2.0**53)


def _hold_out(
    split: NDArray[np.int8],
    labels: NDArray[np.int32],
    nodes: NDArray[np.intp],
    parts: list[int],
    random: np.random.Generator,
) -> None:
    """Move a fifth of each class to each part. A class of one or two only trains."""
    shuffled = random.permutation(nodes)
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    for members in np.split(by_class, np.flatnonzero(np.diff(labels[by_class])) + 1):
        count = round(HELD_OUT_SHARE * len(members))
        for position, part in enumerate(parts):
            split[members[position * count : (position + 1) * count]] = part
