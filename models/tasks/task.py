"""What a job learns from: its examples, the class it looks for, its split, and what a fit sees."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from steadygraph.config.model import ModelConfig
from steadygraph.config.times import shown_span
from steadygraph.errors import JobError
from steadygraph.graphs.edge_records import shown_times
from steadygraph.graphs.graph import NO_SPLIT, TEST, TRAIN, UNLABELLED, Graph
from steadygraph.graphs.leaks import find_leaks, without
from steadygraph.graphs.verdicts import NEGATIVE, POSITIVE
from steadygraph.graphs.wording import counted, listed, quote
from steadygraph.models.tasks.backtest import Backtest
from steadygraph.models.tasks.examples import Examples, Mask, Times
from steadygraph.models.tasks.periods import Periods, past
from steadygraph.models.tasks.positive_class import Sought, choose_class
from steadygraph.models.tasks.ripening import Ripening
from steadygraph.models.tasks.split import split_examples, split_mixture
from steadygraph.schemas.common import Message
from steadygraph.schemas.results import LeftOut

_MIXTURE_SHRANK = Message(
    code="mixture_shrank",
    message="The known positives in the test are those of earlier jobs, but nodes labelled "
    "since no longer count against the model. That alone raises precision and AUPRC.",
)
_NO_CASE_TESTS = Message(
    code="no_test_positives",
    message="No node of the test is positive, so its figures say nothing of the ranking. Set an "
    "earlier test_from, or label_delay if the latest cases have not been reported yet.",
)


class Seen(NamedTuple):
    """What one fit may see."""

    graph: Graph
    positions: NDArray[np.intp]
    """Of its nodes in the job's graph."""
    mixture: Mask | None
    cutoffs: Times | None = None
    """If set, as of when each node's own edges are read in training."""


@dataclass(frozen=True)
class Task:
    examples: Examples
    """As they were given, but without the unripe labels."""
    graph: Graph
    """With the job's split, without `left_out`, and with `mixture` labelled as not positive."""
    split: NDArray[np.int8]
    periods: Periods | None
    """If the nodes are split by their own times."""
    backtest: Backtest | None
    """If they are split by the times of their labels."""
    ripening: Ripening | None
    too_young: Mask
    """The nodes whose outcome may still come. The cases among them are seen from other nodes, but
    not learned from: a period that holds only cases would teach that all that is new is bad."""
    sought: Sought | None
    """None also for two classes whose names do not tell, until a model has scored the nodes."""
    mixture: Mask | None
    """With positives only: the unlabelled nodes of the positives' types."""
    refit: bool
    left_out: list[LeftOut]
    warnings: list[Message]

    @classmethod
    def of(cls, graph: Graph, config: ModelConfig) -> Self:
        examples, horizon, mixture = Examples(graph), np.inf, None
        too_young = np.zeros(graph.node_count, bool)
        if ripening := Ripening.of(examples, config):
            horizon, too_young = ripening.horizon(examples), ripening.too_young(examples)
            _require_ripe_labels(examples, too_young)
            examples = Examples(graph := ripening.ripe(graph))
        split = split_examples(examples, config, ripening, horizon)
        parts, warnings, periods, backtest = split
        by_time = periods is not None or backtest is not None
        refit = by_time if config.refit is None else config.refit

        sought = choose_class(examples, parts != TEST, config)
        if ripening and not (sought and sought.sure):  # The unripe labels went by this class.
            sought = Sought(ripening.positive, "It is the class that is reported late.")
        name = sought and sought.name
        # Verdicts of the other class are too few, and too biased, to take the mixture's place.
        is_a_list = name is not None and name == examples.only_uploaded_class
        if is_a_list if config.positives_only is None else config.positives_only:
            if (examples.labels != examples.first_labels).any() and not by_time:
                warnings.append(_MIXTURE_SHRANK)
            graph, mixture = with_mixture(graph, name)
            parts = split_mixture(examples, split, mixture, config.seed)
        parts = np.where(too_young, NO_SPLIT, parts).astype(np.int8)
        if by_time and name and not examples.of_class(name)[parts == TEST].any():
            warnings.append(_NO_CASE_TESTS)
        graph = replace(graph, split=parts, first_labels=None)
        timing = periods, backtest, ripening, too_young
        task = cls(examples, graph, parts, *timing, sought, mixture, refit, [], warnings)
        left_out = task._leaks()
        return replace(task, graph=without(graph, left_out), left_out=left_out)

    @property
    def test_period(self) -> list[str | float | None]:
        """The times of its first and its last label, as a result shows them."""
        periods = self.backtest.periods if self.backtest else self.periods
        if periods is None:
            return [None, None]
        times = periods.times[(self.split == TEST) & (periods.times > -np.inf)]
        ends = [times.min(), times.max()] if len(times) else [np.nan, np.nan]
        return shown_times(np.array(ends), self.examples.dated)

    def before_the_test(self) -> Seen:
        """What the fit that is tested may see: all as it stood then, the labels too."""
        examples, graph, mixture, parts = self.examples, self.graph, self.mixture, self.split
        periods = self.backtest.periods if self.backtest else self.periods
        if periods is None:
            return self._seen(graph, mixture, parts)
        name = self.sought and self.sought.name
        if self.backtest is not None:
            labels = np.where(periods.times > periods.start_of_test, UNLABELLED, examples.labels)
        elif self.ripening is not None and periods.end_of_validation < periods.start_of_test:
            labels = examples.labels_by(periods.start_of_test, self.ripening.positive)
        else:
            labels = examples.labels
        if (late := labels != examples.labels).any():
            times = graph.label_times
            times = None if times is None else np.where(late, np.nan, times)
            graph = replace(graph, labels=labels.astype(np.int32), label_times=times)
            if mixture is not None:
                graph, mixture = with_mixture(graph, name)
        if self.backtest is not None:
            parts = np.where(late, self.backtest.parts(~late), parts)
            parts[graph.labels == UNLABELLED] = NO_SPLIT
        seen = self._seen(graph, mixture, parts)
        graph, nodes = past(seen.graph, examples.times, periods.end_of_validation)
        cutoffs = None if seen.cutoffs is None else seen.cutoffs[nodes]
        return Seen(graph, nodes, None if mixture is None else mixture[nodes], cutoffs)

    def with_all_labels(self, classes: tuple[str, ...]) -> Seen:
        """What a refit sees: every ripe label of these classes trains."""
        graph = self.graph
        known = np.isin(graph.labels, [graph.classes.index(name) for name in classes])
        parts = np.where(known & ~self.too_young, TRAIN, NO_SPLIT).astype(np.int8)
        return self._seen(graph, self.mixture, parts)

    def _seen(self, graph: Graph, mixture: Mask | None, parts: NDArray[np.int8]) -> Seen:
        graph, cutoffs = replace(graph, split=parts), None
        if self.ripening is not None:
            graph = self.ripening.dated(graph, Examples(graph).of_class(self.ripening.positive))
        if self.backtest is not None and self.sought and self.examples.has_times:
            cutoffs = self.backtest.cutoffs(Examples(graph).of_class(self.sought.name), parts)
        return Seen(graph, np.arange(graph.node_count), mixture, cutoffs)

    def _leaks(self) -> list[LeftOut]:
        """Also by the first labels alone, so that newer cases do not dilute an upload's leak."""
        examples, sought = self.examples, self.sought and self.sought.name
        seen, nodes, mixture, _ = self.before_the_test()
        now, first = examples.labels[nodes], examples.first_labels[nodes]
        if self.periods is not None:
            now = seen.labels if mixture is None else np.where(mixture, UNLABELLED, seen.labels)
            first = np.where(now == examples.labels[nodes], first, now)
        seen = replace(seen, classes=examples.graph.classes)
        found: dict[tuple[str, str], LeftOut] = {}
        tested = self.split == TEST
        if self.mixture is not None:
            tested &= ~self.mixture
        for labels in (now, first) if (first != now).any() else (now,):
            for leak in find_leaks(replace(seen, labels=labels), sought, tested[nodes]):
                found.setdefault((leak.table, leak.name), leak)
        return list(found.values())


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


def of_unripe_labels(examples: Examples, ripening: Ripening | None, count: int) -> list[Message]:
    """A delay that the job named needs no warning."""
    if ripening is None or ripening.given or not count:
        return []
    delay = shown_span(ripening.delay, examples.dated)
    message = (
        f"Labels of {quote(ripening.positive)} seem to take up to {delay} to arrive. So the queue "
        f"takes in {counted(count, 'younger node')} with another label. Set label_delay if you "
        "know the delay, or to 0 to believe every label."
    )
    return [Message(code="unripe_labels", message=message)]


def _require_ripe_labels(examples: Examples, too_young: Mask) -> None:
    if not (examples.labelled & ~too_young).any():
        raise JobError(
            "No label is older than label_delay, so none can be learned from. Check its unit: P14D "
            "is 14 days, P14M is 14 months, and a number is in the unit of the graph's times.",
            code="no_ripe_labels",
        )
