"""What a job learns from: its examples, the class it looks for, its split, and what a fit sees."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from steadygraph.config.model import ModelConfig
from steadygraph.errors import JobError
from steadygraph.graphs.graph import NO_SPLIT, TEST, TRAIN, UNLABELLED, Graph
from steadygraph.graphs.leaks import find_leaks, without
from steadygraph.graphs.verdicts import NEGATIVE, POSITIVE
from steadygraph.graphs.wording import counted, listed
from steadygraph.models.tasks.examples import Examples, Mask
from steadygraph.models.tasks.periods import Periods
from steadygraph.models.tasks.positive_class import Sought, choose_class
from steadygraph.models.tasks.split import Split, split_examples, split_mixture
from steadygraph.schemas.common import Message
from steadygraph.schemas.results import LeftOut

_MIXTURE_SHRANK = Message(
    code="mixture_shrank",
    message="The known positives in the test are those of earlier jobs, but nodes labelled "
    "since no longer count against the model. That alone raises precision and AUPRC.",
)


@dataclass(frozen=True)
class Task:
    examples: Examples
    """As they were given."""
    graph: Graph
    """With the job's split, without `left_out`, and with `mixture` labelled as not positive."""
    split: NDArray[np.int8]
    periods: Periods | None
    sought: Sought | None
    """None also for two classes whose names do not tell, until a model has scored the nodes."""
    mixture: Mask | None
    """With positives only: the unlabelled nodes of the positives' types."""
    refit: bool
    left_out: list[LeftOut]
    warnings: list[Message]

    @classmethod
    def of(cls, graph: Graph, config: ModelConfig) -> Self:
        examples, mixture = Examples(graph), None
        parts, warnings, periods = split = split_examples(examples, config)
        refit = periods is not None if config.refit is None else config.refit
        if periods is not None and not refit:
            warnings += _of_late_labels(examples, parts)

        sought = choose_class(examples, parts != TEST, config)
        name = sought and sought.name
        left_out = _leaks(examples, split, name)
        graph = without(graph, left_out)
        # Verdicts of the other class are too few, and too biased, to take the mixture's place.
        is_a_list = name is not None and name == examples.only_uploaded_class
        if is_a_list if config.positives_only is None else config.positives_only:
            if (examples.labels != examples.first_labels).any():
                warnings.append(_MIXTURE_SHRANK)
            graph, mixture = with_mixture(graph, name)
            parts = split_mixture(examples, split, mixture, config.seed)
        graph = replace(graph, split=parts, first_labels=None)
        return cls(examples, graph, parts, periods, sought, mixture, refit, left_out, warnings)

    def before_the_test(self) -> tuple[Graph, NDArray[np.intp]]:
        """What the fit that is tested may see, and the positions of its nodes."""
        if self.periods is None:
            return self.graph, np.arange(self.graph.node_count)
        return self.periods.past(self.graph)

    def with_all_labels(self, classes: tuple[str, ...]) -> tuple[Graph, NDArray[np.intp]]:
        """What a refit sees: every label of these classes trains."""
        graph = self.graph
        known = np.isin(graph.labels, [graph.classes.index(name) for name in classes])
        split = np.where(known, TRAIN, NO_SPLIT).astype(np.int8)
        return replace(graph, split=split), np.arange(graph.node_count)


def with_mixture(graph: Graph, positive_class: str | None) -> tuple[Graph, Mask]:
    """The graph with the unlabelled nodes of the positives' types in the other class, and those."""
    if positive_class is None or positive_class not in graph.classes or len(graph.classes) > 2:
        raise JobError(
            "positives_only needs a positive class and at most one other, but the graph has "
            f"{listed(graph.classes) or 'no labels'}. Name the class in positive_class, or leave "
            "positives_only out.",
            code="too_many_classes" if graph.classes else "too_few_classes",
        )
    other = POSITIVE if positive_class == NEGATIVE else NEGATIVE
    classes = (*graph.classes, other)[:2]
    positive = classes.index(positive_class)
    mixture = (graph.labels == UNLABELLED) & graph.of_their_types(graph.labels == positive)
    labels = np.where(mixture, 1 - positive, graph.labels).astype(np.int32)
    return replace(graph, labels=labels, classes=classes), mixture


def _leaks(examples: Examples, split: Split, sought: str | None) -> list[LeftOut]:
    """Also by the first labels alone, so that newer cases do not dilute a leak in the upload."""
    graph = examples.graph
    seen, nodes = (graph, slice(None)) if split.periods is None else split.periods.past(graph)
    found: dict[tuple[str, str], LeftOut] = {}
    now, first = examples.labels[nodes], examples.first_labels[nodes]
    for labels in (now, first) if (first != now).any() else (now,):
        for leak in find_leaks(replace(seen, labels=labels), sought, split.parts[nodes] == TEST):
            found.setdefault((leak.table, leak.name), leak)
    return list(found.values())


def _of_late_labels(examples: Examples, parts: NDArray[np.int8]) -> list[Message]:
    if not (late := int((examples.labelled & (parts == NO_SPLIT)).sum())):
        return []
    message = (
        f"Not trained on, as later than validation: {counted(late, 'added label')}. "
        "Leave refit out to train on all labels after the test."
    )
    return [Message(code="late_labels", message=message)]
