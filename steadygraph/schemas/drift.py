"""Features that moved since training."""

from steadygraph.schemas.common import Schema


class FeatureDrift(Schema):
    """Features that moved since training."""
