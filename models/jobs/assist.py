"""A volunteer's way into a train job: the same dataset as the job's own worker makes."""

from steadygraph.config.model import ModelConfig
from steadygraph.graphs.graph import Graph
from steadygraph.models.auto.assistance import Assistance
from steadygraph.models.jobs.fitting import as_trained_on
from steadygraph.models.jobs.scoring import dataset_of
from steadygraph.models.tasks.task import frame
from steadygraph.models.training.runtime import Runtime, Step


def assistance_for(graph: Graph, config: ModelConfig, runtime: Runtime) -> Assistance:
    runtime.on_step(Step(0, "preparing"))
    dataset, _ = dataset_of(frame(graph, config), config, runtime)
    runtime.on_step(Step(0, "preparing"))
    return Assistance(as_trained_on(dataset, config)[0], config)
