"""Which labelled nodes train, validate and test.

Splits are drawn from a graph's first labels, so that appends and verdicts move no test node.
"""

import zlib

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadygraph.graphs.graph import NO_SPLIT, TEST, TRAIN, UNLABELLED, VAL, Graph
from steadygraph.schemas.common import Message

HELD_OUT_SHARE = 0.2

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


def first_labels(graph: Graph) -> NDArray[np.int32]:
    first = graph.first_labels
    return graph.labels if first is None or (first == UNLABELLED).all() else first


def choose_split(
    graph: Graph, seed: int, need_validation: bool
) -> tuple[NDArray[np.int8], list[Message]]:
    """The graph's own split where it names training nodes, completed by a seeded stratified one."""
    random, labels = np.random.default_rng(seed), first_labels(graph)
    labelled = labels != UNLABELLED
    split = np.zeros(graph.node_count, np.int8) if graph.split is None else np.array(graph.split)
    warnings = []

    def lacks(part: int) -> bool:
        return not (labelled & (split == part)).any()

    if lacks(TRAIN):
        free = np.flatnonzero(labelled & (split == NO_SPLIT))
        split[free] = TRAIN
        _hold_out(split, labels, free, [part for part in (VAL, TEST) if lacks(part)], random)
        warnings += [_TRAINING_DRAWN] * (graph.split is not None)
    elif need_validation and lacks(VAL):
        _hold_out(split, labels, np.flatnonzero(labelled & (split == TRAIN)), [VAL], random)
        warnings += [_VALIDATION_DRAWN] * (not lacks(VAL))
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
