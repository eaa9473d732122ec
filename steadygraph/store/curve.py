"""Precision and recall on a job's test nodes or in its queue, for each threshold on the risk."""

import numpy as np
from numpy.typing import NDArray

from steadygraph.errors import ConflictError
from steadygraph.graphs.wording import quote
from steadygraph.schemas.nodes import CurvePoint, NodeFilter
from steadygraph.store.node_table import NodeTable

MOST_POINTS = 1000


def curve(table: NodeTable, positive_class: str | None, labelled: bool = True) -> list[CurvePoint]:
    """From the highest threshold down.

    In the test, a node without a label counts as not positive. In the queue, as its risk of one.
    """
    if positive_class is None or table.column("risk").null_count == len(table):
        raise _no_curve("it has no risks. Train with two classes, or name a positive_class")
    among = NodeFilter(tested=True) if labelled else NodeFilter(labelled=False)
    ranked, _ = table.select(among.model_copy(update={"min_risk": 0}), "-risk", 0, len(table))
    risks = table.column("risk").take(ranked).to_numpy()
    is_positive = table.matches(NodeFilter(label=positive_class))
    assert is_positive is not None
    found = np.cumsum(is_positive[ranked] if labelled else risks)
    if not found.any():
        if labelled:
            raise _no_curve(f"none of its test nodes is labelled {quote(positive_class)}")
        return []
    raised = table.column("alert").take(ranked).true_count
    return [
        CurvePoint(
            threshold=risks[at],
            alerts=at + 1,
            precision=found[at] / (at + 1),
            recall=found[at] / found[-1],
        )
        for at in _cuts(risks, raised).tolist()
    ]


def _cuts(risks: NDArray[np.float64], raised: int) -> NDArray[np.intp]:
    """The last rank of each distinct risk. Too many are thinned, least near the top."""
    cuts = np.flatnonzero(np.append(risks[1:] != risks[:-1], True))
    if len(cuts) <= MOST_POINTS:
        return cuts
    each = (MOST_POINTS - 1) // 2
    spread = np.append(np.geomspace(1, len(cuts), each), np.linspace(1, len(cuts), each))
    # The job's own threshold stays on the curve.
    return np.union1d(cuts[spread.round().astype(np.intp) - 1], cuts[cuts == raised - 1])


def _no_curve(cause: str) -> ConflictError:
    return ConflictError(f"This job has no curve: {cause}.", code="no_curve")
