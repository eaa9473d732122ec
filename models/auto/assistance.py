"""A volunteer's share of a search: single candidates, fitted to the end and handed over."""

from dataclasses import replace

from steadygraph.config.model import ModelConfig
from steadygraph.models.auto.handover import Handover, conditions_of, packed
from steadygraph.models.auto.plan import SearchPlan
from steadygraph.models.estimators.ensemble import fitting_of
from steadygraph.models.estimators.network import NetworkEstimator
from steadygraph.models.training.dataset import Dataset
from steadygraph.models.training.runtime import Runtime, Step
from steadygraph.models.training.table import described
from steadygraph.schemas.jobs import Epoch


class Assistance:
    """Keeps the dataset and its table from one candidate to the next."""

    def __init__(self, dataset: Dataset, job: ModelConfig) -> None:
        self._dataset, self._plan = dataset, SearchPlan.of(dataset, job)

    def fit(self, number: int, runtime: Runtime) -> bytes | None:
        """None if it needed batches here, for lack of memory, which makes it another fit."""
        part = self._plan.part(number)
        name, config = part.name, part.config
        curve: list[Epoch] = []

        def on_step(step: Step) -> None:
            runtime.on_step(replace(step, epoch=None))
            curve.extend([step.epoch] if step.epoch else [])

        if config.reads_table and self._dataset.featurizer is None:
            self._dataset = described(self._dataset, bool(config.params.edge_activity), runtime)
        dataset = self._dataset
        fitted = fitting_of(config)(dataset, config, replace(runtime, on_step=on_step), name)
        used = fitted.estimator.config if isinstance(fitted.estimator, NetworkEstimator) else config
        if used.params.batch_size != config.params.batch_size:
            return None
        return packed(Handover(fitted, curve), config, conditions_of(dataset, runtime.device))
