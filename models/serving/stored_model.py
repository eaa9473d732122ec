"""All that a train job leaves: a classifier, its alerts, its anomaly scorer and its origin."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.graphs.edges import Categories
from steadygraph.graphs.features.transform import Features
from steadygraph.graphs.graph import NO_SPLIT, TEST, Graph
from steadygraph.graphs.node_scores import NodeScores
from steadygraph.models.anomaly.evidence import Evidence
from steadygraph.models.anomaly.scorer import Scorer
from steadygraph.models.anomaly.state import StoredArrays, flatten
from steadygraph.models.estimators.batch import Batch
from steadygraph.models.estimators.estimator import Prediction
from steadygraph.models.estimators.files import ModelFiles, as_damage, parse
from steadygraph.models.evaluation.alerts import Alerts
from steadygraph.models.evaluation.drift import Moments
from steadygraph.models.features.events import EventFeaturizer
from steadygraph.models.features.text.encoder import SentenceEncoder
from steadygraph.models.nn.backbones.network import Builder
from steadygraph.models.serving.classifier import Classifier
from steadygraph.schemas.anomalies import AnomalySummary
from steadygraph.schemas.common import Message
from steadygraph.schemas.models import ModelCard

_MOMENTS = ("mean", "deviation", "non_zero")
MISSING_WEIGHTS = Message(
    code="missing_weights",
    message="The model was trained with edge weights, and edges here have none, so they count "
    "as 1.",
)


@dataclass(frozen=True)
class Origin:
    """What a model remembers of its training graph."""

    fingerprint: str
    split: NDArray[np.int8]
    moments: Moments
    weighted: bool
    """Whether any edge had a weight other than 1."""
    positives_only: bool = False

    @classmethod
    def restore(cls, description: dict[str, Any], stored: StoredArrays) -> Self:
        split = stored.arrays[f"{stored.prefix}split"]
        if (
            split.dtype != np.int8
            or split.ndim != 1
            or not NO_SPLIT <= split.min() <= split.max() <= TEST
        ):
            raise ValueError("its split is wrong")
        part = stored / "moments"
        width = len(part.array("mean", None))
        mean, deviation, non_zero = (part.array(name, width) for name in _MOMENTS)
        present = part.array("present", width) if f"{part.prefix}present" in part.arrays else None
        nodes = max(int(description.get("fitted_nodes", len(split))), 1)
        moments = Moments(nodes, mean, deviation, non_zero, present)
        flags = (bool(description.get(name)) for name in ("weighted", "positives_only"))
        return cls(str(description["training_graph"]), split, moments, *flags)


@dataclass(frozen=True)
class StoredModel:
    """Training, predict jobs and online scoring all use `classifier.estimate` and then `judge`."""

    card: ModelCard
    classifier: Classifier
    alerts: Alerts | None
    scorer: Scorer
    origin: Origin

    @property
    def classes(self) -> tuple[str, ...]:
        return self.classifier.classes

    @property
    def positive_class(self) -> str | None:
        return self.classes[self.alerts.positive] if self.alerts else None

    def guarded(self, features: Features) -> NDArray[np.bool_] | None:
        return self.scorer.guard.check(features) if self.card.config.params.guard else None

    def batch(self, graph: Graph, features: Features, device: str = "cpu") -> Batch:
        """Of a whole graph, whose `features` come from this model's transform."""
        return self.classifier.batch(graph, features, self.guarded(features), device)

    def score(
        self, graph: Graph, features: Features, batch: Batch, contamination: float | None = None
    ) -> tuple[NodeScores, AnomalySummary]:
        estimate = self.classifier.estimate(batch)
        evidence = evidence_of(
            self.classifier, estimate, features, batch.adjacency, graph.ids, batch.guarded
        )
        return self.judge(estimate, evidence, graph.node_types, graph.node_times, contamination)

    def judge(
        self,
        estimate: Prediction,
        evidence: Evidence,
        types: Categories | None,
        times: NDArray[np.float64] | None = None,
        contamination: float | None = None,
    ) -> tuple[NodeScores, AnomalySummary]:
        """The rows of the nodes that `evidence` is about, with their `types` and `times`."""
        bare = None
        if isinstance(self.classifier.featurizer, EventFeaturizer) and times is not None:
            # An entity that no table describes has no value that could be wrong.
            bare = np.isnan(times[: evidence.count]) & evidence.features.blank[: evidence.count]
        findings = self.scorer.score(evidence, contamination, bare)

        def theirs(values: Any) -> Any:
            return None if values is None else values[: evidence.count]

        logits, risk, alert = theirs(estimate.logits), None, None
        if self.alerts is not None:
            risk = self.alerts.risks(logits, types, times)
            alert = risk >= self.alerts.threshold
        scores = NodeScores(
            classes=self.classes,
            probabilities=self.classifier.calibration.probabilities(logits),
            beta=theirs(estimate.beta),
            residual=theirs(estimate.residual),
            anomaly_score=findings.anomaly_score,
            flagged=findings.flagged,
            guarded=theirs(evidence.guarded),
            reasons=findings.reasons,
            risk=risk,
            alert=alert,
        )
        return scores, findings.summary()

    def save(self, folder: Path) -> None:
        description, weights = self.classifier.to_state()
        anomaly, calibration = self.scorer.to_state()
        description |= {
            "card": self.card.model_dump(mode="json"),
            "alerts": self.alerts,
            "anomaly": anomaly,
            "training_graph": self.origin.fingerprint,
            "fitted_nodes": self.origin.moments.nodes,
            "weighted": self.origin.weighted,
            "positives_only": self.origin.positives_only,
        }
        calibration |= flatten(self.origin, "origin.")
        ModelFiles(description, weights, calibration).write(folder)
        if embedding := self.classifier.transform.embedding:
            embedding.encoder.save(folder)

    @classmethod
    def load(cls, folder: Path, backbone: Builder | None = None) -> Self:
        """The files may come from anywhere: parts that do not fit each other are refused."""
        with as_damage():
            files = ModelFiles.read(folder)
            stored = files.description
            card = parse(ModelCard, stored["card"])
            classes = tuple(card.classes)
            if not 2 <= len(set(classes)) == len(classes):
                raise ValueError("its classes are wrong")
            encoder = SentenceEncoder.load(folder)
            classifier = Classifier.from_state((stored, files.weights), classes, backbone, encoder)
            transform = classifier.transform
            origin = Origin.restore(stored, StoredArrays(files.calibration) / "origin")
            watched = len(transform.names) + len(classifier.activity_columns)
            if (len(transform.names), watched) != (card.features, len(origin.moments.mean)):
                raise ValueError("its features are wrong")
            alerts = stored.get("alerts") and Alerts.from_json(stored["alerts"], len(classes))
            scorer = Scorer.from_state(stored["anomaly"], files.calibration, transform, classes)
        return cls(card, classifier, alerts, scorer, origin)


def evidence_of(
    classifier: Classifier,
    estimate: Prediction,
    features: Features,
    adjacency: sparse.csr_array,
    ids: pl.Series,
    guarded: NDArray[np.bool_] | None,
) -> Evidence:
    """For the nodes in `ids`, which are the first that `estimate` covers."""
    count, estimator = len(ids), classifier.estimator
    return Evidence(
        features=features,
        adjacency=adjacency,
        ids=ids,
        guarded=guarded,
        own_logits=estimate.own_logits[:count],
        logits=estimate.logits[:count],
        residual=None if estimate.residual is None else estimate.residual[:count],
        uses_edges=estimator.hops > 0 or estimator.reads_table,
    )
