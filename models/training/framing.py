"""What a job's fields make of a graph's labels: the class looked for, the mixture, the split."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from steadygraph.config.model import ModelConfig
from steadygraph.errors import JobError
from steadygraph.graphs.edge_records import shown_times
from steadygraph.graphs.graph import NO_SPLIT, TEST, TRAIN, UNLABELLED, VAL, Graph
from steadygraph.graphs.verdicts import NEGATIVE, POSITIVE
from steadygraph.graphs.wording import counted, listed, quote
from steadygraph.models.training.dataset import untrained_classes
from steadygraph.models.training.periods import Periods, has_times
from steadygraph.models.training.split import choose_split, first_labels, lots
from steadygraph.schemas.common import Message

_SHORT_PAST = 0.4
_MAY_FLATTER = Message(
    code="random_split",
    message="The graph has times and the split is random, so the test figures may flatter: the "
    "model has seen the period of its test. Set split_by to 'time' to test on later nodes.",
)
_MIXTURE_SHRANK = Message(
    code="mixture_shrank",
    message="The known positives in the test are those of earlier jobs, but nodes labelled "
    "since no longer count against the model. That alone raises precision and AUPRC.",
)


@dataclass(frozen=True)
class Framing:
    graph: Graph
    """With the job's split, and with the nodes of `mixture` labelled as not positive."""
    positive_class: str | None
    mixture: NDArray[np.bool_] | None
    """With positives only: the unlabelled nodes of the positives' types."""
    periods: Periods | None
    warnings: list[Message]

    @property
    def as_of(self) -> bool:
        """Whether nodes that have a time are described as of that time."""
        return self.periods is not None and self.graph.node_times is not None


def frame(graph: Graph, config: ModelConfig) -> Framing:
    periods = Periods.of(graph) if config.split_by == "time" else None
    if periods is not None:
        split, warnings = _split_by_time(graph, periods)
        warnings += _of_a_short_past(graph, periods)
    else:
        given = replace(graph, split=None) if config.split_by == "random" else graph
        split, warnings = choose_split(given, config.seed, config.model in ("auto", "trees"))
        warnings += [_MAY_FLATTER] * (given.split is None and has_times(graph))
    graph, mixture = replace(graph, split=split), None

    # Verdicts of the other class are too few, and too biased, to take the mixture's place.
    uploaded = _classes_among(graph, first_labels(graph))
    alone = uploaded[0] if len(uploaded) == 1 and len(graph.classes) <= 2 else None
    positive_class = _positive_class(graph, config, alone, by_time=periods is not None)
    positives_only = config.positives_only
    if positives_only is None:
        positives_only = alone is not None and alone == positive_class
    if positives_only:
        warnings += [_MIXTURE_SHRANK] * bool((graph.labels != first_labels(graph)).any())
        graph, mixture = with_mixture(graph, positive_class)
        assert graph.split is not None
        if periods is None:
            _split_like_the_labelled(graph, mixture, config.seed)
        else:
            graph.split[mixture] = periods.parts()[mixture]
    return Framing(graph, positive_class, mixture, periods, warnings)


def with_mixture(graph: Graph, positive_class: str | None) -> tuple[Graph, NDArray[np.bool_]]:
    """The graph with the unlabelled nodes of the positives' types in the other class, and those."""
    if positive_class is None or positive_class not in graph.classes or len(graph.classes) > 2:
        raise JobError(
            "positives_only needs a positive class and at most one other, but the graph has "
            f"{listed(graph.classes) or 'no labels'}. Leave positives_only out.",
            code="too_many_classes" if graph.classes else "too_few_classes",
        )
    other = POSITIVE if positive_class == NEGATIVE else NEGATIVE
    classes = (*graph.classes, other)[:2]
    positive = classes.index(positive_class)
    mixture = (graph.labels == UNLABELLED) & of_their_types(graph, graph.labels == positive)
    labels = np.where(mixture, 1 - positive, graph.labels).astype(np.int32)
    return replace(graph, labels=labels, classes=classes, first_labels=first_labels(graph)), mixture


def of_their_types(graph: Graph, nodes: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """All nodes that share a type with one of these."""
    if graph.node_types is None:
        return np.ones(graph.node_count, bool)
    return np.isin(graph.node_types.codes, np.unique(graph.node_types.codes[nodes]))


def _positive_class(
    graph: Graph, config: ModelConfig, alone: str | None, by_time: bool
) -> str | None:
    if (asked := config.positive_class) is not None:
        if asked not in graph.classes:
            raise JobError(
                f"positive_class is {quote(asked)}, but the graph's classes are "
                f"{listed(graph.classes) or 'none'}.",
                code="unknown_class",
            )
        return asked
    only_verdicts = graph.first_labels is not None and (graph.first_labels == UNLABELLED).all()
    if only_verdicts:
        if alone == NEGATIVE:
            raise JobError(
                f"Every verdict so far is {NEGATIVE!r}. Training needs some of what is looked for.",
                code="too_few_classes",
            )
        alone = POSITIVE if POSITIVE in graph.classes else alone
    learned = _classes_among(graph, graph.labels[graph.split != TEST])
    if alone is None and len(learned) == 2:
        # Counted before verdicts, as a week of confirmed cases must not turn the queue around.
        labels = first_labels(graph)[graph.split != TEST if by_time else slice(None)]
        return min(reversed(learned), key=lambda name: (labels == graph.classes.index(name)).sum())
    if alone is None and (config.alert_budget or config.target_precision):
        raise JobError(
            "A threshold needs a class to look for. Set positive_class to one of "
            f"{listed(graph.classes)}.",
            code="no_positive_class",
        )
    return alone


def _classes_among(graph: Graph, labels: NDArray[np.int32]) -> list[str]:
    return [graph.classes[code] for code in np.unique(labels) if code != UNLABELLED]


def _split_by_time(graph: Graph, periods: Periods) -> tuple[NDArray[np.int8], list[Message]]:
    split = np.where(graph.labels == UNLABELLED, NO_SPLIT, periods.parts()).astype(np.int8)
    added = (first_labels(graph) == UNLABELLED) & (split != NO_SPLIT)
    late = added & (split == TEST)
    split[added], split[late] = TRAIN, NO_SPLIT
    message = (
        f"Not trained on, as later than validation: {counted(int(late.sum()), 'added label')}. "
        "Set refit to train on all labels after the test."
    )
    warnings = [Message(code="late_labels", message=message)] * bool(late.any())
    return split, warnings + untrained_classes(graph, np.isin(split, (TRAIN, VAL)), split == TEST)


def _of_a_short_past(graph: Graph, periods: Periods) -> list[Message]:
    """Where most accounts are active from the start, their first edges all fall early."""
    times = graph.edges.times
    if times is None or (share := 1 - np.mean(times > periods.end_of_validation)) >= _SHORT_PAST:
        return []
    (end,) = shown_times(np.array([periods.end_of_validation]), graph.dated)
    message = (
        f"Validation ends at {end}, so the model was tested after learning from only {share:.0%} "
        "of the edge rows, and may rank poorly. A node without a time is dated by its first edge. "
        "Set refit to learn from all rows after the test, or split_by to 'random'."
    )
    return [Message(code="short_past", message=message)]


def _split_like_the_labelled(graph: Graph, mixture: NDArray[np.bool_], seed: int) -> None:
    """Equal shares in each part keep the labelled share of the positives the same in all."""
    assert graph.split is not None
    parts = np.array([TRAIN, VAL, TEST], np.int8)
    counts = np.bincount(graph.split[first_labels(graph) != UNLABELLED], minlength=TEST + 1)[parts]
    free = np.flatnonzero(mixture & ~np.isin(graph.split, parts[counts > 0]))
    ends = np.cumsum(counts)[:-1] / max(counts.sum(), 1)
    graph.split[free] = parts[np.searchsorted(ends, lots(graph.ids.gather(free), seed), "right")]
