"""The table of an experiment."""

from steadygraph.schemas.common import Schema


class ExperimentResult(Schema):
    """The table of an experiment."""
