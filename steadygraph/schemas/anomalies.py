"""Anomaly scores as a whole."""

from steadygraph.config.base import documented
from steadygraph.schemas.common import Resource


class AnomalySummary(Resource):
    """Anomaly scores as a whole."""

    flagged: int = documented("How many nodes are flagged.", 21)
    flagged_share: float = documented("Their share of all nodes.", 0.008)
    threshold: float = documented("The `anomaly_score` from which a node is flagged.", 0.5)
    contamination: float | None = documented(
        "The share asked for in `params`; null if the threshold was calibrated.", 0.01, None
    )
    guarded: int | None = documented(
        "How many nodes had their features kept out of propagation; null if the guard was off.",
        3,
        None,
    )
    causes: dict[str, int] = documented(
        "How many flagged nodes have each signal as their strongest.",
        {"empty": 3, "neighbours": 18},
        {},
    )
