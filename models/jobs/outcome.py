"""All that a train, detect or predict job produces."""

from dataclasses import dataclass

from steadygraph.graphs.node_scores import NodeScores
from steadygraph.models.jobs.head import Inputs
from steadygraph.models.jobs.predictor import Predictor
from steadygraph.models.serving.stored_model import StoredModel
from steadygraph.schemas.results import JobResult


@dataclass(frozen=True)
class Outcome:
    result: JobResult
    nodes: NodeScores
    model: StoredModel | None = None
    inputs: Inputs | None = None
    """For `explain_head`."""
    tested: tuple[Predictor, NodeScores] | None = None
    """The model before any refit, and the scores that the metrics are about."""
