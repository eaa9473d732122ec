"""An estimator with all that stands before and after it: features, table, β and calibration."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.chunks import chunks
from steadygraph.graphs.features.embedding import TextEncoder
from steadygraph.graphs.features.transform import Features, FeatureTransform
from steadygraph.graphs.graph import UNLABELLED, Graph
from steadygraph.graphs.scratch import scratch_array
from steadygraph.models.estimators.batch import Batch, Floats, Nodes, Reader
from steadygraph.models.estimators.ensemble import Ensemble
from steadygraph.models.estimators.estimator import Prediction, Shape, State, nested, unnested
from steadygraph.models.estimators.network import NetworkEstimator
from steadygraph.models.estimators.trust import Trust, leaning
from steadygraph.models.evaluation.calibration import Calibration
from steadygraph.models.features.events import AnyFeaturizer, featurizer_from
from steadygraph.models.features.lazy_table import Table
from steadygraph.models.features.threads import in_threads
from steadygraph.models.nn.backbones.network import Builder
from steadygraph.models.nn.methods.amp import AdaptiveMessagePassing
from steadygraph.models.serving.known_labels import KnownLabels
from steadygraph.models.tasks.ripening import Ripening
from steadygraph.models.tasks.timeline import Timeline
from steadygraph.models.training.dataset import heard_as_of, timeline_of

_ADDED_LAMBDA = 0.5
_MOST_ADDED_STEPS = 128
_CHUNK = 2**16
_MOST_WEIGHTS_READ = 2**22


@dataclass(frozen=True)
class Classifier:
    estimator: Ensemble
    classes: tuple[str, ...]
    transform: FeatureTransform
    featurizer: AnyFeaturizer | None = None
    """None unless the estimator reads its table."""
    known: KnownLabels | None = None
    """None unless the table has nearby labels."""
    calibration: Calibration = Calibration()  # noqa: RUF009 (it is frozen)
    added_steps: int = 0
    """Steps of an AMP on the own logits, which changes no prediction. It gives the residual, and
    without `trust` also β."""
    trust: Trust | None = None
    """Moves the estimator's logits toward what a node's surroundings say, by its β."""
    weight_unit: float = 1.0
    """The edge weight that counts as 1."""
    hears_later: bool = False
    """Whether its added AMP and anomaly scores read all edges of timed nodes, as in format 2."""
    ripening: Ripening | None = None
    """None if it believes every label at once."""

    @property
    def as_of(self) -> bool:
        """Whether a node that has a time hears only from earlier ones."""
        networks = (each for each in self.estimator.members if isinstance(each, NetworkEstimator))
        of_table = self.featurizer is not None and self.featurizer.plan.as_of
        return not self.hears_later and (of_table or any(each.as_of for each in networks))

    @property
    def reads_only_the_past(self) -> bool:
        """Of a node that has a time, in its table at least."""
        return self.as_of or (self.featurizer is not None and self.featurizer.plan.as_of)

    @property
    def hops(self) -> int:
        return max(self.estimator.hops, self.added_steps)

    @property
    def beta_applied(self) -> bool:
        return self.trust is not None or self.estimator.has_amp

    @property
    def readers(self) -> tuple[Reader, ...]:
        return self.estimator.readers + ((self.trust.read,) if self.trust else ())

    @property
    def activity_columns(self) -> dict[int, str]:
        """The table's columns about a node's own edges, by position."""
        columns = enumerate(self.featurizer.columns if self.featurizer else ())
        return {place: column.name for place, column in columns if column.group == "activity"}

    def known_on(self, graph: Graph) -> tuple[NDArray[np.int32], bool]:
        """The labels that the table may show, and whether they are the model's own."""
        if self.known is None:
            return np.full(graph.node_count, UNLABELLED, np.int32), True
        return self.known.on(self.ripening.ripe(graph) if self.ripening else graph, self.classes)

    def dated(self, graph: Graph, known: NDArray[np.int32]) -> Graph:
        """With the times from which its table may show these labels."""
        if (ripening := self.ripening) is None or ripening.positive not in self.classes:
            return graph
        return ripening.dated(graph, known == self.classes.index(ripening.positive))

    def batch(
        self,
        graph: Graph,
        features: Features,
        guarded: NDArray[np.bool_] | None,
        device: str = "cpu",
        table: Table | None = None,
    ) -> Batch:
        """`table` is the featurizer's for this graph, if it is at hand."""
        table = self.table(graph, features) if table is None else table
        return Batch(Nodes(graph.ids, features.x, table, guarded, device), self.adjacency(graph))

    def table(self, graph: Graph, features: Features) -> Table | None:
        if self.featurizer is None:
            return None
        known = self.known_on(graph)[0]
        return self.featurizer.table(self.dated(graph, known), features, known)

    def adjacency(self, graph: Graph) -> sparse.csr_array:
        """What messages pass along."""
        heard = heard_as_of(graph, self.featurizer) if self.as_of else None
        return in_units(graph.adjacency, self.weight_unit) if heard is None else heard

    def timeline(self, graph: Graph) -> Timeline | None:
        """None if messages pass along the graph's own edges."""
        return timeline_of(graph, self.featurizer) if self.as_of else None

    def estimate(self, batch: Batch) -> Prediction:
        batch.nodes.read_table(self.readers)
        estimate = self.estimator.estimate(batch)
        logits, own = estimate.logits, estimate.own_logits
        if not (np.isfinite(logits).all() and np.isfinite(own).all()):
            raise InvalidInputError(
                "The model's output is not a finite number for some nodes. Look for extreme edge "
                "weights, or train again with a lower params.learning_rate.",
                code="non_finite_output",
            )
        beta, residual = estimate.beta, estimate.residual
        if self.added_steps:
            view = batch.view(own)
            start = view.silence_guarded(torch.from_numpy(own).to(view.device))
            _, *outputs = AdaptiveMessagePassing(self.added_steps, _ADDED_LAMBDA)(start, view)
            beta, residual = (output.cpu().numpy() for output in outputs)
        if beta is not None and residual is not None and batch.guarded is not None:
            # AMP saw zeros in place of these nodes' logits, and its figures describe the zeros.
            rows = np.flatnonzero(batch.guarded)
            residual[rows] = np.linalg.norm(own[rows] - logits[rows], axis=1)
            beta[rows] = 1
        if self.trust is not None:
            opinions = batch.each(self.trust.read)
            logits, beta = leaning(logits, opinions), opinions[:, 0].copy()
        return Prediction(logits, own, beta, residual)

    def leaning(self, logits: Floats, table: Floats) -> Floats:
        """The final logits, from the estimator's for these rows of the table."""
        return leaning(logits, self.trust.opinions(table)) if self.trust else logits

    def to_state(self) -> State:
        estimator, arrays = self.estimator.to_state()
        featurizer, columns = self.featurizer.to_state() if self.featurizer else (None, {})
        trust, likeness = self.trust.to_state() if self.trust else (None, {})
        description = {
            "estimator": estimator,
            "transform": self.transform.to_json(),
            "describer": featurizer,
            "known": self.known and self.known.to_json(),
            "calibration": self.calibration,
            "added_steps": self.added_steps,
            "trust": trust,
            "weight_unit": self.weight_unit,
            "hears_later": self.hears_later,
            "ripening": self.ripening and vars(self.ripening),
        }
        return description, arrays | nested(columns, "describer.") | nested(likeness, "trust.")

    @classmethod
    def from_state(
        cls,
        state: State,
        classes: tuple[str, ...],
        backbone: Builder | None,
        encoder: TextEncoder | None = None,
    ) -> Self:
        stored, arrays = state
        transform, featurizer = FeatureTransform.from_json(stored["transform"], encoder), None
        shape = Shape(len(transform.names), len(classes), 0, 0, backbone)
        if stored.get("describer") is not None:
            columns: dict[str, Any] = unnested(arrays, "describer.")
            featurizer = featurizer_from(stored["describer"], columns, transform)
            shape = replace(shape, columns=len(featurizer.columns), local=featurizer.local_width)
        steps, unit = int(stored["added_steps"]), float(stored.get("weight_unit", 1))
        if not (0 <= steps <= _MOST_ADDED_STEPS and 0 < unit < np.inf):
            raise ValueError("its settings are out of range")
        trust = stored.get("trust")
        return cls(
            estimator=Ensemble.from_state((stored["estimator"], arrays), shape),
            classes=classes,
            transform=transform,
            featurizer=featurizer,
            known=stored.get("known") and KnownLabels.from_json(stored["known"], len(classes)),
            calibration=Calibration(**stored["calibration"]),
            added_steps=steps,
            trust=Trust.from_state((trust, unnested(arrays, "trust.")), shape) if trust else None,
            weight_unit=unit,
            hears_later=bool(stored.get("hears_later", True)),
            ripening=stored.get("ripening") and Ripening.from_json(stored["ripening"]),
        )


def typical_weight(adjacency: sparse.csr_array) -> float:
    """The median, of evenly spaced ones if there are many."""
    return float(np.median(adjacency.data[:: 1 + adjacency.nnz // _MOST_WEIGHTS_READ]))


def in_units(adjacency: sparse.csr_array, unit: float) -> sparse.csr_array:
    if unit == 1:
        return adjacency
    weights = scratch_array(len(adjacency.data), np.float32)

    def fill(chunk: slice) -> None:
        weights[chunk] = weights_in(adjacency.data[chunk], unit)

    in_threads(fill, chunks(len(weights), _CHUNK))
    return sparse.csr_array((weights, adjacency.indices, adjacency.indptr), adjacency.shape)


def weights_in(weights: Floats, unit: float) -> Floats:
    """Rounded to 12 bits, so that the unit of the upload leaves no trace in the last ones."""
    if unit == 1:
        return weights
    digits, powers = np.frexp(np.clip(weights.astype(np.float64) / unit, 1e-30, 1e30))
    return np.asarray(np.ldexp(np.round(digits * 4096) / 4096, powers), np.float32)
