"""Which labelled nodes train, validate and test."""

import numpy as np
from numpy.typing import NDArray

from steadygraph.graphs.graph import NO_SPLIT, TEST, TRAIN, UNLABELLED, VAL, Graph
from steadygraph.schemas.common import Message

HELD_OUT_SHARE = 0.2


def choose_split(
    graph: Graph, seed: int, need_validation: bool
) -> tuple[NDArray[np.int8], list[Message]]:
    """The graph's own split where it names training nodes, completed by a seeded stratified one."""
    random = np.random.default_rng(seed)
    labelled = graph.labels != UNLABELLED
    split = np.zeros(graph.node_count, np.int8) if graph.split is None else np.array(graph.split)
    warnings = []

    def lacks(part: int) -> bool:
        return not (labelled & (split == part)).any()

    if lacks(TRAIN):
        free = np.flatnonzero(labelled & (split == NO_SPLIT))
        split[free] = TRAIN
        _hold_out(split, graph.labels, free, [part for part in (VAL, TEST) if lacks(part)], random)
        if graph.split is not None:
            message = "The split names no labelled training node, so they were drawn from the "
            warnings.append(
                Message(code="split_completed", message=message + "labelled nodes outside it.")
            )
    elif need_validation and lacks(VAL):
        _hold_out(split, graph.labels, np.flatnonzero(labelled & (split == TRAIN)), [VAL], random)
        if not lacks(VAL):
            message = "The split names no labelled validation node, so a fifth of the training "
            warnings.append(
                Message(code="split_completed", message=message + "nodes was held out.")
            )
    if lacks(VAL):
        message = "No labelled node is left for validation, so the last epoch was kept."
        warnings.append(Message(code="no_validation", message=message))
    return split, warnings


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
