"""Features that moved since training."""

from steadygraph.config.base import documented
from steadygraph.schemas.common import Resource


class FeatureDrift(Resource):
    """A feature whose values differ clearly from those that the model was trained on."""

    feature: str = documented("The feature's name.", "amount")
    shift: float = documented(
        "How far its mean moved, in standard deviations pooled over both graphs.", 1.3
    )
    spread_ratio: float | None = documented(
        "Its standard deviation over that in training; null if it was constant then.", 1.1, None
    )
    blank_change: float = documented("How much its share of missing values rose.", 0.6, 0.0)
    message: str = documented(
        "The change in words.", "'amount' is 1.3 standard deviations higher than in training."
    )
