"""What an experiment compares."""

from steadygraph.config.base import Strict


class ExperimentConfig(Strict):
    """Models x conditions x seeds."""
