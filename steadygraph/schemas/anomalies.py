"""Anomaly scores as a whole."""

from steadygraph.schemas.common import Schema


class AnomalySummary(Schema):
    """Anomaly scores as a whole."""
