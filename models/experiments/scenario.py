"""A graph as one seed and one condition shape it. Every model is given the same one."""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from steadygraph.config.conditions import Condition
from steadygraph.errors import JobError
from steadygraph.graphs.features.transform import Features
from steadygraph.graphs.graph import NO_SPLIT, TEST, TRAIN, UNLABELLED, VAL, Graph
from steadygraph.graphs.leaks import find_leaks, without
from steadygraph.graphs.meaning import sought_class
from steadygraph.models.experiments.corruptions import Nodes, corrupt, pick_victims, with_noise
from steadygraph.models.experiments.selection import UNBIASED, select_labels
from steadygraph.models.tasks.split import choose_split
from steadygraph.models.training.dataset import Dataset, prepare


class _Stream(IntEnum):
    """Separate random streams, so that changing one setting leaves the other draws as they are."""

    LABELS = 1
    VICTIMS = 2
    VALUES = 3


@dataclass(frozen=True)
class ScoredInputs:
    """The features of all nodes at test time, and which of the test nodes are corrupted."""

    features: Features
    abnormal: NDArray[np.bool_]


class Scenario:
    """What training sees under `condition`, and from there the samples to score."""

    def __init__(self, graph: Graph, condition: Condition, seed: int, inductive: bool) -> None:
        self._seed = seed
        split, named = _three_way_split(graph, seed), sought_class(graph)
        graph, self._named = replace(graph, split=split), named and named[0]
        # A swap needs the labels that a redraw takes away.
        self._original = without(graph, find_leaks(graph, self._named, split == TEST))
        self._graph = self._redrawn(condition) if condition.redraws_labels else self._original
        self.test = np.flatnonzero((self._graph.split == TEST) & (graph.labels != UNLABELLED))
        self.dataset = self._prepared(condition, inductive)

    @property
    def positive_class(self) -> str | None:
        """Of two classes whose names do not tell, the rarer before any redraw."""
        graph, classes = self._original, self.dataset.classes
        if len(classes) != 2:
            return None
        if self._named:
            return self._named
        labels = graph.labels[(graph.split == TRAIN) & (graph.labels != UNLABELLED)]
        return min(reversed(classes), key=lambda name: (labels == graph.classes.index(name)).sum())

    def sample(self, condition: Condition) -> ScoredInputs:
        """`condition` must agree with the scenario's own in all that training sees."""
        features = self.dataset.features
        if condition.corruption is None:
            return ScoredInputs(features, np.zeros(len(self.test), dtype=bool))
        victims = self._victims(condition)
        if condition.when == "after_training" and condition.after_normalisation:
            features = self._with_noise(features, victims)
        elif condition.when == "after_training":
            features = self.dataset.transform.apply(self._corrupted(condition, victims))
        return ScoredInputs(features, np.isin(self.test, victims))

    def _prepared(self, condition: Condition, inductive: bool) -> Dataset:
        if condition.when == "after_training":
            return prepare(self._graph, self._seed, inductive)
        victims = self._victims(condition)
        if not condition.after_normalisation:
            return prepare(self._corrupted(condition, victims), self._seed, inductive)
        dataset = prepare(self._graph, self._seed, inductive)
        return replace(dataset, features=self._with_noise(dataset.features, victims))

    def _redrawn(self, condition: Condition) -> Graph:
        return select_labels(
            self._original,
            self._random(_Stream.LABELS),
            epsilon=UNBIASED if condition.bias is None else condition.bias,
            per_class=condition.labels_per_class,
            biased_validation=condition.biased_validation,
        )

    def _victims(self, condition: Condition) -> Nodes:
        random = self._random(_Stream.VICTIMS)
        tested = np.zeros(self._graph.node_count, dtype=bool)
        tested[self.test] = True
        victims = pick_victims(tested, condition.share, random)
        if condition.when == "before_training":
            victims = np.union1d(victims, pick_victims(~tested, condition.share, random))
        return victims

    def _corrupted(self, condition: Condition, victims: Nodes) -> Graph:
        assert condition.corruption is not None
        spoiled = corrupt(
            replace(self._graph, labels=self._original.labels),
            condition.corruption,
            victims,
            self._random(_Stream.VALUES),
            condition.budget,
        )
        return replace(self._graph, attributes=spoiled.attributes)

    def _with_noise(self, features: Features, victims: Nodes) -> Features:
        return replace(
            features,
            x=with_noise(features.x, victims, self._random(_Stream.VALUES)),
            raw=with_noise(features.raw, victims, self._random(_Stream.VALUES)),
        )

    def _random(self, stream: _Stream) -> np.random.Generator:
        return np.random.default_rng([self._seed, stream])


def _three_way_split(graph: Graph, seed: int) -> NDArray[np.int8]:
    """The graph's split, with validation or test nodes held out of training where it has none."""
    labelled = graph.labels != UNLABELLED
    if graph.split is not None and not (labelled & (graph.split == TEST)).any():
        undecided = np.where(graph.split == TRAIN, NO_SPLIT, graph.split).astype(np.int8)
        graph = replace(graph, split=undecided)
    split, _ = choose_split(graph, seed, need_validation=True)
    if not all((labelled & (split == part)).any() for part in (VAL, TEST)):
        raise JobError(
            "An experiment needs labelled nodes for training, validation and test, and this "
            f"graph's {int(labelled.sum())} do not cover all three. Label at least three nodes of "
            "each class, and see that a split leaves some to training.",
            code="too_few_labels",
        )
    return split
