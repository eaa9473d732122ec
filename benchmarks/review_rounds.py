"""Ten rounds of review from a biased start, with the true labels standing in for the reviewer.

Only the training split can be reviewed. Quality is measured on a split that no one reviews.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import lightgbm
import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import average_precision_score

from steadygraph.config.params import required
from steadygraph.graphs.edges import Categories
from steadygraph.graphs.graph import UNLABELLED, Graph
from steadygraph.models.evaluation.weights import training_weights
from steadygraph.models.review.estimates import History, estimate
from steadygraph.models.review.sampling import draw
from steadygraph.models.review.scored import ScoredGraph
from steadygraph.schemas.review import DrawnBatch, Interval

ROUNDS = 10
STRATEGIES = ("top-k", "random", "suggestions, unweighted", "suggestions")
_TREES = {"verbose": -1, "num_leaves": 8, "min_data_in_leaf": 5, "learning_rate": 0.15}
_SPEED = {"feature_fraction": 0.3, "max_bin": 31, "num_threads": 1}

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Case:
    graph: Graph
    """With the true labels."""
    table: NDArray[np.float32]
    pool: Mask
    held_out: Mask
    batch: int
    positive: int | None

    def seen(self, known: Mask) -> Graph:
        """The pool is a node type of its own, so that nothing else is ever suggested."""
        return replace(
            self.graph,
            labels=np.where(known, self.graph.labels, UNLABELLED).astype(np.int32),
            node_types=Categories(self.pool.astype(np.int32), ("other", "pool")),
        )

    def fit(self, known: Mask, weights: NDArray[np.float32] | None = None) -> NDArray[np.float64]:
        classes = len(self.graph.classes)
        goal = {"objective": "multiclass", "num_class": classes}
        rows = lightgbm.Dataset(
            self.table[known],
            self.graph.labels[known],
            weight=None if weights is None else weights[known],
        )
        trees = lightgbm.train(
            _TREES | _SPEED | (goal if classes > 2 else {"objective": "binary"}), rows, 40
        )
        asked = self.pool | self.held_out
        found = np.asarray(trees.predict(self.table[asked], num_threads=1))
        probabilities = np.zeros((len(asked), classes))
        probabilities[asked] = found if classes > 2 else np.column_stack([1 - found, found])
        return probabilities

    def scored(self, known: Mask, probabilities: NDArray[np.float64]) -> ScoredGraph:
        """The alerts are the riskiest unlabelled nodes, four batches' worth."""
        risk, positive = probabilities[:, self.positive or 0], self.positive
        threshold = np.sort(risk[self.pool & ~known])[-4 * self.batch]
        return ScoredGraph(
            self.seen(known),
            risk,
            alert=(risk >= threshold) & (positive is not None),
            positive_class=None if positive is None else self.graph.classes[positive],
            classes=self.graph.classes,
            prediction=probabilities.argmax(axis=1),
            confidence=probabilities.max(axis=1),
        )

    def quality(self, probabilities: NDArray[np.float64]) -> float:
        truth, found = self.graph.labels[self.held_out], probabilities[self.held_out]
        if self.positive is None:
            return float(np.mean(found.argmax(axis=1) == truth))
        return float(average_precision_score(truth == self.positive, found[:, self.positive]))


@dataclass(frozen=True)
class Run:
    found: int
    quality: float
    jobs: list[ScoredGraph]


def run(case: Case, start: Mask, strategy: str, rng: np.random.Generator) -> Run:
    """Top-k takes the highest risks, or without a positive class the lowest confidence."""
    known, jobs = start.copy(), []
    inclusion = np.full(len(known), np.nan, np.float32)
    probabilities = case.fit(known)
    for _ in range(ROUNDS):
        jobs.append(job := case.scored(known, probabilities))
        left = np.flatnonzero(case.pool & ~known)
        if strategy == "random":
            chosen = rng.choice(left, case.batch, replace=False)
        elif strategy == "top-k":
            rank = probabilities.max(axis=1) if case.positive is None else -job.suspicion
            chosen = left[np.argsort(rank[left], kind="stable")[: case.batch]]
        else:
            batch = draw(job, ~known, case.batch, 0, rng)
            chosen, inclusion[batch.nodes] = np.array(batch.nodes), batch.chances
        known[chosen] = True
        weights = training_weights(inclusion, case.seen(known).labels)
        probabilities = case.fit(known, weights if strategy == "suggestions" else None)
    found = int((case.graph.labels[known & ~start] == case.positive).sum())
    return Run(found, case.quality(probabilities), jobs)


def replay(
    case: Case, jobs: list[ScoredGraph], share: float, rng: np.random.Generator
) -> Iterator[tuple[int, str, Interval, float]]:
    """New draws against a run's scores, of which the top `share` of each batch is reviewed.

    Gives the round, a figure's name, its interval and its true value, after the first and last.
    """
    known = jobs[0].graph.labels != UNLABELLED
    reviewed_at, logged = np.full(len(known), np.nan), 0
    batches: list[DrawnBatch] = []
    for number, earlier in enumerate(jobs, 1):
        job = replace(earlier, graph=case.seen(known))
        vars(job)["remoteness"] = earlier.remoteness  # Costly, and any fixed order will do.
        batches.append(draw(job, ~known, case.batch, logged, rng))
        population = case.pool & ~known
        chosen = batches[-1].nodes[: round(share * case.batch)]
        known[chosen], reviewed_at[chosen] = True, logged + np.arange(len(chosen))
        logged += len(chosen)
        if number in (1, len(jobs)):
            drawn = [(batch, batch is batches[-1]) for batch in batches]
            retrained_at = [batch.verdicts for batch in batches]
            figures = estimate(job, History(case.seen(known), reviewed_at, drawn, retrained_at))
            for name, truth in _truths(case, job, population).items():
                interval = figures.class_shares.get(case.graph.classes[0])
                yield number, name, required(getattr(figures, name, interval)), truth


def _truths(case: Case, job: ScoredGraph, population: Mask) -> dict[str, float]:
    labels, alert = case.graph.labels[population], job.alert[population]
    if case.positive is None:
        assert job.prediction is not None
        right = job.prediction[population] == labels
        return {"class share": float(np.mean(labels == 0)), "accuracy": float(right.mean())}
    positive = labels == case.positive
    return {
        "base_rate": float(positive.mean()),
        "precision": float(positive[alert].mean()),
        "recall": float(alert[positive].mean()),
    }
