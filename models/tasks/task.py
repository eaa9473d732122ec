"""What a job's fields make of a graph's labels: the class looked for, the mixture, the split."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from steadygraph.config.model import ModelConfig
from steadygraph.errors import JobError
from steadygraph.graphs.edge_records import shown_times
from steadygraph.graphs.graph import NO_SPLIT, TEST, TRAIN, UNLABELLED, VAL, Graph
from steadygraph.graphs.leaks import find_leaks, without
from steadygraph.graphs.verdicts import NEGATIVE, POSITIVE
from steadygraph.graphs.wording import counted, listed
from steadygraph.models.tasks.periods import Periods, has_times, labels_events
from steadygraph.models.tasks.positive_class import Sought, by_name, classes_among
from steadygraph.models.tasks.split import choose_split, first_labels, hashes, untrained_classes
from steadygraph.schemas.common import Message
from steadygraph.schemas.results import LeftOut

_SHORT_PAST = 0.4
_SAME_PERIOD = Message(
    code="random_split",
    message="The split is random, so the figures say how well the model finds hidden cases in the "
    "period of the data, and may flatter it for cases still to come.",
)
_OWN_SPLIT_UNUSED = Message(
    code="own_split_unused",
    message="The labelled nodes have times and the graph's own split is not in their order, so "
    "the latest nodes test instead. Set split_by to 'own' to use it all the same.",
)
_MIXTURE_SHRANK = Message(
    code="mixture_shrank",
    message="The known positives in the test are those of earlier jobs, but nodes labelled "
    "since no longer count against the model. That alone raises precision and AUPRC.",
)


@dataclass(frozen=True)
class Task:
    graph: Graph
    """With the job's split, without `left_out`, and with `mixture` labelled as not positive."""
    sought: Sought | None
    """None also for two classes whose names do not tell, until a model has scored the nodes."""
    mixture: NDArray[np.bool_] | None
    """With positives only: the unlabelled nodes of the positives' types."""
    periods: Periods | None
    as_of: bool
    """Whether nodes that have a time are described as of that time."""
    refit: bool
    left_out: list[LeftOut]
    warnings: list[Message]

    @property
    def positive_class(self) -> str | None:
        return self.sought and self.sought.name


def frame(graph: Graph, config: ModelConfig) -> Task:
    as_of = labels_events(graph)
    split, periods, warnings = _split(graph, config, as_of)
    graph, mixture = replace(graph, split=split), None
    refit = periods is not None if config.refit is None else config.refit
    if periods is not None and not refit:
        warnings += _of_late_labels(graph)

    learned = graph.labels[split != TEST]
    sought = by_name(graph, learned, config.positive_class)
    # Verdicts of the other class are too few, and too biased, to take the mixture's place.
    uploaded = classes_among(graph, first_labels(graph))
    alone = uploaded[0] if len(uploaded) == 1 and len(graph.classes) <= 2 else None
    if sought is None and alone is not None:
        sought = Sought(alone, "It is the only class that was uploaded.")
    if (config.alert_budget or config.target_precision) and not (
        sought or len(classes_among(graph, learned)) == 2
    ):
        raise JobError(
            "A threshold needs a class to look for. Set positive_class to one of "
            f"{listed(graph.classes)}.",
            code="no_positive_class",
        )
    name = sought and sought.name
    left_out = _leaks(graph, name, periods)
    graph = without(graph, left_out)
    if config.positives_only or (config.positives_only is None and alone and alone == name):
        if (graph.labels != first_labels(graph)).any():
            warnings.append(_MIXTURE_SHRANK)
        graph, mixture = with_mixture(graph, name)
        if periods is None:
            _split_like_the_labelled(graph, mixture, config.seed)
        else:
            split[mixture] = periods.parts()[mixture]
    return Task(graph, sought, mixture, periods, as_of, refit, left_out, warnings)


def with_mixture(graph: Graph, positive_class: str | None) -> tuple[Graph, NDArray[np.bool_]]:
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
    return replace(graph, labels=labels, classes=classes, first_labels=first_labels(graph)), mixture


def _leaks(graph: Graph, sought: str | None, periods: Periods | None) -> list[LeftOut]:
    """Also by the first labels alone, so that newer cases do not dilute a leak in the upload."""
    graph = graph if periods is None else periods.past(graph)[0]
    found: dict[tuple[str, str], LeftOut] = {}
    first, tested = first_labels(graph), np.asarray(graph.split == TEST)
    for labels in (graph.labels, first) if (first != graph.labels).any() else (first,):
        for leak in find_leaks(replace(graph, labels=labels), sought, tested):
            found.setdefault((leak.table, leak.name), leak)
    return list(found.values())


def _split(
    graph: Graph, config: ModelConfig, as_of: bool
) -> tuple[NDArray[np.int8], Periods | None, list[Message]]:
    """Events are split by time unless the job says otherwise, or their times allow no such test."""
    needs_validation = config.model in ("auto", "trees")
    if as_of and config.split_by in (None, "own") and (own := Periods.of_own_split(graph)):
        split, warnings = choose_split(graph, config.seed, needs_validation)
        return split, own, warnings
    if config.split_by == "time" or (as_of and config.split_by is None):
        periods = Periods.of(graph)
        if periods is None and config.split_by == "time":
            raise JobError(
                "split_by 'time' needs labelled nodes of at least two different times, their own "
                "or those of their first edges. Upload the graph with time_column or "
                "edge_time_column, or leave split_by out.",
                code="no_times",
            )
        if periods is not None and (config.split_by or periods.can_train(graph)):
            split, warnings = _split_by_time(graph, periods)
            if graph.split is not None and config.split_by is None:
                warnings.append(_OWN_SPLIT_UNUSED)
            return split, periods, warnings + _of_a_short_past(graph, periods)
    given = replace(graph, split=None) if config.split_by == "random" else graph
    split, warnings = choose_split(given, config.seed, needs_validation)
    if given.split is None and has_times(graph):
        warnings.append(_SAME_PERIOD)
    return split, None, warnings


def _split_by_time(graph: Graph, periods: Periods) -> tuple[NDArray[np.int8], list[Message]]:
    split = np.where(graph.labels == UNLABELLED, NO_SPLIT, periods.parts()).astype(np.int8)
    added = (first_labels(graph) == UNLABELLED) & (split != NO_SPLIT)
    split[added] = np.where(split[added] == TEST, NO_SPLIT, TRAIN)
    return split, untrained_classes(graph, np.isin(split, (TRAIN, VAL)), split == TEST)


def _of_late_labels(graph: Graph) -> list[Message]:
    if not (late := int(((graph.labels != UNLABELLED) & (graph.split == NO_SPLIT)).sum())):
        return []
    message = (
        f"Not trained on, as later than validation: {counted(late, 'added label')}. "
        "Leave refit out to train on all labels after the test."
    )
    return [Message(code="late_labels", message=message)]


def _of_a_short_past(graph: Graph, periods: Periods) -> list[Message]:
    """Where most accounts are active from the start, their first edges all fall early."""
    times = graph.edges.times
    if times is None or (share := 1 - np.mean(times > periods.end_of_validation)) >= _SHORT_PAST:
        return []
    (end,) = shown_times(np.array([periods.end_of_validation]), graph.dated)
    message = (
        f"Validation ends at {end}, so the model was tested after learning from only {share:.0%} "
        "of the edge rows, and the figures may understate it. A node without a time is dated by "
        "its first edge; split_by 'random' learns from all rows."
    )
    return [Message(code="short_past", message=message)]


def _split_like_the_labelled(graph: Graph, mixture: NDArray[np.bool_], seed: int) -> None:
    """Equal shares in each part keep the labelled share of the positives the same in all."""
    assert graph.split is not None
    parts = np.array([TRAIN, VAL, TEST], np.int8)
    counts = np.bincount(graph.split[first_labels(graph) != UNLABELLED], minlength=TEST + 1)[parts]
    free = np.flatnonzero(mixture & ~np.isin(graph.split, parts[counts > 0]))
    ends = np.cumsum(counts)[:-1] / max(counts.sum(), 1)
    graph.split[free] = parts[np.searchsorted(ends, hashes(graph.ids.gather(free), seed), "right")]
