"""What a job finds out about each node."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray


@dataclass(frozen=True)
class NodeScores:
    """Columns in the graph's node order.

    None stands for a column that the job does not produce, NaN for a node without a value.
    """

    classes: tuple[str, ...] = ()
    """The model's classes, which in a predict job may differ from the graph's."""
    probabilities: NDArray[np.float32] | None = None
    """Nodes x classes. The prediction is the largest entry, and its value the confidence."""
    split: NDArray[np.int8] | None = None
    """The split that the job used, coded as in `Graph.split`."""
    sample_weight: NDArray[np.float32] | None = None
    beta: NDArray[np.float32] | None = None
    residual: NDArray[np.float32] | None = None
    anomaly_score: NDArray[np.float32] | None = None
    flagged: NDArray[np.bool_] | None = None
    guarded: NDArray[np.bool_] | None = None
    reasons: pl.Series | None = None
    """A list of sentences for each node, empty where nothing stands out."""
    label_suspicion: NDArray[np.float32] | None = None
    suggested_label: NDArray[np.int32] | None = None
    """Positions in `classes`, or -1."""
    risk: NDArray[np.float64] | None = None
    """The calibrated probability of the positive class, in full precision so that none tie."""
    alert: NDArray[np.bool_] | None = None
    """Whether the risk reaches the job's threshold."""
    unripe: NDArray[np.bool_] | None = None
    """The nodes whose label was too young to be believed. Their rows show none."""
    mixture: NDArray[np.bool_] | None = None
    """With positives only: the unlabelled nodes that stand in for the other class. Their rows show
    no split, as a verdict takes a node out of them."""
