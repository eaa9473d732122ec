"""A trained model: how it scores nodes, and how it is stored."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.config.model import ModelConfig
from steadygraph.graphs.features.transform import Features, FeatureTransform
from steadygraph.graphs.graph import NO_SPLIT, TEST
from steadygraph.graphs.node_scores import NodeScores
from steadygraph.models.anomaly.evidence import Evidence
from steadygraph.models.anomaly.scorer import Scorer
from steadygraph.models.anomaly.state import Stored, flatten
from steadygraph.models.backbones.network import Builder, Sizes
from steadygraph.models.fitted.classifier import Classifier, Estimate, evidence_of
from steadygraph.models.fitted.drift import Moments
from steadygraph.models.fitted.files import ModelFiles, as_damage, parse, restore_network
from steadygraph.models.ops.view import View
from steadygraph.schemas.anomalies import AnomalySummary
from steadygraph.schemas.common import Message
from steadygraph.schemas.models import ModelCard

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

    @classmethod
    def restore(cls, description: dict[str, Any], stored: Stored, features: int) -> Self:
        split = stored.arrays[f"{stored.prefix}split"]
        if (
            split.dtype != np.int8
            or split.ndim != 1
            or not NO_SPLIT <= split.min() <= split.max() <= TEST
        ):
            raise ValueError("its split is wrong")
        parts = (stored / "moments").array
        moments = (parts(name, features) for name in ("mean", "deviation", "non_zero"))
        fingerprint, weighted = str(description["training_graph"]), description.get("weighted")
        return cls(fingerprint, split, Moments(len(split), *moments), bool(weighted))


@dataclass(frozen=True)
class StoredModel:
    """Training, predict jobs and online scoring all use `classifier.read` and then `judge`."""

    card: ModelCard
    classifier: Classifier
    scorer: Scorer
    origin: Origin

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(self.card.classes)

    def score(
        self,
        features: Features,
        adjacency: sparse.csr_array,
        ids: pl.Series,
        contamination: float | None = None,
        device: str = "cpu",
    ) -> tuple[NodeScores, AnomalySummary]:
        """Every node of a graph, whose `features` come from this model's transform."""
        guarded = self.classifier.guarded(features)
        self.classifier.network.to(device)
        try:
            view = View(features.x, adjacency, guarded=guarded, device=device)
            estimate = self.classifier.read(view)
        finally:
            self.classifier.network.cpu()
        evidence = evidence_of(estimate, features, adjacency, ids, guarded)
        return self.judge(estimate, evidence, contamination)

    def judge(
        self, estimate: Estimate, evidence: Evidence, contamination: float | None = None
    ) -> tuple[NodeScores, AnomalySummary]:
        """The rows of the nodes that `evidence` is about."""
        findings = self.scorer.score(evidence, contamination)

        def theirs(values: Any) -> Any:
            return None if values is None else values[: evidence.count]

        scores = NodeScores(
            classes=self.classes,
            probabilities=theirs(estimate.probabilities),
            beta=theirs(estimate.beta),
            residual=theirs(estimate.residual),
            anomaly_score=findings.anomaly_score,
            flagged=findings.flagged,
            guarded=theirs(evidence.guarded),
            reasons=findings.reasons,
        )
        return scores, findings.summary()

    def save(self, folder: Path) -> None:
        classifier = self.classifier
        anomaly, calibration = self.scorer.to_state()
        description = {
            "card": self.card.model_dump(mode="json"),
            "network": classifier.config.model_dump(mode="json"),
            "temperature": classifier.temperature,
            "adds_beta": classifier.adds_beta,
            "training_graph": self.origin.fingerprint,
            "weighted": self.origin.weighted,
            "anomaly": anomaly,
            "transform": classifier.transform.to_json(),
        }
        state = classifier.network.state_dict()
        weights = {name: tensor.cpu().numpy() for name, tensor in state.items()}
        ModelFiles(description, weights, calibration | flatten(self.origin, "origin.")).write(
            folder
        )

    @classmethod
    def load(cls, folder: Path, backbone: Builder | None = None) -> Self:
        """The files may come from anywhere: parts that do not fit each other are refused."""
        with as_damage():
            files = ModelFiles.read(folder)
            stored = files.description
            card = parse(ModelCard, stored["card"])
            config = parse(ModelConfig, stored["network"]).resolved()
            transform = FeatureTransform.from_json(stored["transform"])
            classes, temperature = tuple(card.classes), float(stored["temperature"])
            if len(transform.names) != card.features or not 2 <= len(set(classes)) == len(classes):
                raise ValueError("its features or classes are wrong")
            if not temperature > 1e-6:
                raise ValueError("its temperature is wrong")
            scorer = Scorer.from_state(stored["anomaly"], files.calibration, transform, classes)
            classifier = Classifier(
                network=restore_network(
                    config, Sizes(card.features, len(classes)), files.weights, backbone
                ),
                config=config,
                transform=transform,
                guard=scorer.guard if card.config.params.guard else None,
                temperature=temperature,
                adds_beta=bool(stored["adds_beta"]),
            )
            remembered = Stored(files.calibration) / "origin"
            origin = Origin.restore(stored, remembered, card.features)
        return cls(card, classifier, scorer, origin)
