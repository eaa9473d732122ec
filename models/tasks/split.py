"""Which examples train, validate and test: a function of the examples and the job's fields.

Splits are drawn from a graph's first labels, so that appends and verdicts move no test node.
"""

import zlib
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadygraph.config.model import ModelConfig
from steadygraph.errors import JobError
from steadygraph.graphs.edge_records import shown_times
from steadygraph.graphs.graph import NO_SPLIT, TEST, TRAIN, UNLABELLED, VAL, Graph
from steadygraph.models.tasks.examples import Examples, Mask
from steadygraph.models.tasks.periods import HELD_OUT_SHARE, Periods
from steadygraph.schemas.common import Message

_SHORT_PAST = 0.4
_SAME_PERIOD = Message(
    code="random_split",
    message="The split is random, so the figures say how well the model finds hidden cases in the "
    "period of the data, and may flatter it for cases still to come.",
)
_OWN_SPLIT_UNUSED = Message(
    code="own_split_unused",
    message="The labelled nodes have times and the graph's own split is not in their order, so "
    "the latest nodes test instead. Set split_by to 'own' to use it all the same.",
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


def split_examples(examples: Examples, config: ModelConfig) -> Split:
    """Events are split by time unless the job says otherwise, or their times allow no such test."""
    graph, asked = examples.graph, config.split_by
    if examples.are_events and asked in (None, "own") and (own := Periods.of_own_split(examples)):
        return Split(*choose_split(graph, config.seed, need_validation=True), own)
    if asked == "time" or (asked is None and examples.are_events):
        periods = Periods.of(examples)
        if periods is None and asked:
            raise JobError(
                "split_by 'time' needs labelled nodes of at least two different times, their own "
                "or those of their first edges. Upload the graph with time_column or "
                "edge_time_column, or leave split_by out.",
                code="no_times",
            )
        if periods is not None and (asked or _can_train(examples, periods)):
            split = _by_time(examples, periods)
            if graph.split is not None and not asked:
                split.warnings.append(_OWN_SPLIT_UNUSED)
            return split
    given = replace(graph, split=None) if asked == "random" else graph
    split = Split(*choose_split(given, config.seed, need_validation=True))
    if given.split is None and examples.has_times:
        split.warnings.append(_SAME_PERIOD)
    return split


def split_mixture(examples: Examples, split: Split, mixture: Mask, seed: int) -> NDArray[np.int8]:
    """Equal shares in each part keep the labelled share of the positives the same in all."""
    if split.periods is not None:
        return np.where(mixture, split.periods.parts(), split.parts)
    names, parts = np.array([TRAIN, VAL, TEST], np.int8), split.parts.copy()
    counts = np.bincount(parts[examples.first_labels != UNLABELLED], minlength=TEST + 1)[names]
    free = np.flatnonzero(mixture & ~np.isin(parts, names[counts > 0]))
    ends = np.cumsum(counts)[:-1] / max(counts.sum(), 1)
    parts[free] = names[np.searchsorted(ends, hashes(examples.graph.ids[free], seed), "right")]
    return parts


def _can_train(examples: Examples, periods: Periods) -> bool:
    """Whether the first period has two classes, or the only one."""
    labels = examples.first_labels
    trained = examples.classes_among(labels[periods.parts() == TRAIN])
    return len(trained) >= min(len(examples.classes_among(labels)), 2)


def _by_time(examples: Examples, periods: Periods) -> Split:
    parts = np.where(examples.labelled, periods.parts(), NO_SPLIT).astype(np.int8)
    parts[examples.added] = np.where(parts[examples.added] == TEST, NO_SPLIT, TRAIN)
    warnings = untrained_classes(examples.graph, np.isin(parts, (TRAIN, VAL)), parts == TEST)
    return Split(parts, warnings + _of_a_short_past(examples.graph, periods), periods)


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
