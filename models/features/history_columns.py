"""The names of the columns that `history_kernels.describe` makes, in its order."""

import math
from collections.abc import Iterator, Sequence

from steadygraph.config.params import required
from steadygraph.models.features.columns import Column, Group, Plain, Topic, span
from steadygraph.models.features.history_kernels import BEYOND, LATEST
from steadygraph.models.features.history_plan import HistoryPlan
from steadygraph.schemas.reasons import FindingKind

Spec = tuple[str, FindingKind, Plain] | None
"""None stands for a column that this table has no use for."""


def _rooted(unit: float = 1.0) -> Plain:
    return lambda cell: math.copysign(cell**4, cell) * unit


class HistoryColumns:
    def __init__(self, plan: HistoryPlan, own: Sequence[Column]) -> None:
        self._plan, self._own, self._names = plan, own, [each.name for each in plan.entities]
        self._events, self._amount = f"{plan.noun}s", plan.layout.amount or plan.amount
        self._second = required(plan.layout.clock).second

    def __iter__(self) -> Iterator[Column | None]:
        plan, names = self._plan, self._names
        for column, among in plan.views:
            yield from self._of_view(column, among)
        for one in range(plan.partners):
            for other in range(one):
                both, topic = (
                    f"this {names[other]} and {names[one]}",
                    Topic("new", names[other], other=names[one]),
                )
                yield Column(f"earlier {self._events} of {both}", "neighbours", _rooted(), topic)
                yield Column(
                    f"time since the last {plan.noun} of {both}", "neighbours", self._time, topic
                )
        if plan.flows:
            for spec in self._of_flow():
                yield _column(spec, Topic("own", names[0], other=names[1]))

    def _of_view(self, column: int, among: int) -> Iterator[Column | None]:
        plan, names, events = self._plan, self._names, self._events
        whose = f"this {names[column]}" + (f" as {names[among]}" if among != column else "")
        latest, topic = f"the last {LATEST} {events} of {whose}", Topic("own", names[column])
        # What an entity did on the other side tells how money passes through it.
        kind: FindingKind | None = None if among == column else "passes"
        yield _column((f"earlier {events} of {whose}", kind or "activity", _rooted()), topic)
        for which in ("last", "fourth last", "first"):
            yield _column(
                (f"time since the {which} {plan.noun} of {whose}", kind or "timing", self._time),
                topic,
            )
        yield _column((f"longest gap in {latest}", kind or "timing", self._time), topic)
        yield _column(
            (f"mean gap between {events} of {whose}", kind or "timing", self._time), topic
        )
        for window in plan.windows:
            then, burst = f"of {whose} in {self._length(window)}", topic._replace(window=window)
            yield _column((f"{events} {then}", kind or "burst", _rooted()), burst)
            size = self._amount
            total = (f"{size.name} {then}", kind or "burst", _rooted(size.unit)) if size else None
            yield _column(total, burst)
        for spec in self._of_amounts(whose, latest, kind or "amounts"):
            yield _column(spec, topic)
        middle = plan.windows[len(plan.windows) // 2]
        for other in range(plan.partners):
            if other != column:
                mine, theirs = names[other], names[column if other == among else other]
                about = topic._replace(other=mine)
                same: FindingKind = "loops" if other == among else "new"
                yield _column((f"share with this {mine} among {latest}", same, float), about)
                yield _column(
                    (f"{events} of {whose} since one with this {mine}", same, _rooted()), about
                )
                yield _column(
                    (f"share of distinct {theirs} among {latest}", "partners", float), about
                )
                name = f"distinct {theirs} of {whose} in {self._length(middle)}"
                yield _column((name, "partners", _rooted()), about._replace(window=middle))
        for at in plan.compared:
            own = self._own[at]
            about, is_number = topic._replace(other=own.source), own.name == own.source
            yield _column((f"share with the same {own.source} among {latest}", "new", float), about)
            yield _column(
                (f"{own.name} against {latest}", "new", float) if is_number else None, about
            )
        for place, label in enumerate(plan.classes):
            share, labelled = self._has_share(place), f"labelled {label}"
            specs: list[Spec] = [
                (f"{events} of {whose} {labelled}", "known", _rooted()),
                (f"share {labelled} of the {events} of {whose}", "known", _rooted())
                if share
                else None,
                (f"share {labelled} of the latest of {whose}", "known", float) if share else None,
                (f"time since one of {whose} was {labelled}", "known", self._time),
            ]
            yield from (_column(spec, topic, "labels") for spec in specs)
        for place, label in enumerate(plan.classes):
            name = f"labelled {label} of the {events} of {whose} with the same amount"
            for what, useful in (("number", True), ("share", self._has_share(place))):
                spec = (f"{what} {name}", "known", _rooted())
                yield _column(spec if useful and self._amount else None, topic, "labels")
        for place, label in enumerate(plan.classes if column < 2 else ()):
            theirs = names[min(column if among == 1 - column else 1 - column, len(names) - 1)]
            name = (
                f"share labelled {label} at the {theirs} of the last {BEYOND} {events} of {whose}"
            )
            spec = (name, "known", _rooted()) if self._has_share(place) and len(names) > 1 else None
            yield _column(spec, topic._replace(other=theirs), "labels")

    def _of_amounts(self, whose: str, latest: str, kind: FindingKind) -> list[Spec]:
        if self._amount is None:
            return [None] * 8
        name = self._amount.name
        return [
            (f"{name} in multiples of the last of {whose}", kind, _rooted()),
            (f"{name} in multiples of the mean of {latest}", kind, _rooted()),
            (f"{name} in multiples of the mean of {whose}", kind, _rooted()),
            (f"mean {name} of {latest}", kind, _rooted(self._amount.unit)),
            (f"relative spread of {name} in {latest}", kind, _rooted()),
            *(
                (f"share with {how} {name} among {latest}", kind, float)
                for how in ("a lower", "a similar", "the same")
            ),
        ]

    def _of_flow(self) -> list[Spec]:
        events, (sender, receiver) = self._events, self._names[:2]
        return [
            (f"chain of {events} of similar amounts before it", "passes", _rooted()),
            (f"time since this {sender} received a similar amount", "passes", self._time),
            ("steps of the loop of similar amounts that it closes", "loops", _rooted()),
            (f"loops of {events} that it closes", "loops", _rooted()),
            ("steps of the shortest loop that it closes", "loops", _rooted()),
            ("time that the shortest loop took", "loops", self._time),
            *(
                (f"share sent of the turnover of this {end}", "passes", float)
                for end in (sender, receiver)
            ),
        ]

    def _has_share(self, label: int) -> bool:
        """Of two shares, one tells the other."""
        priors = self._plan.priors
        return len(priors) > 2 or label == priors.index(min(priors))

    def _time(self, cell: float) -> float | str:
        length = cell**4 * self._plan.windows[0]
        return span(length / self._second) if self._second else length

    def _length(self, window: float) -> str:
        return span(window / self._second) if self._second else f"{window:g} time units"


def _column(spec: Spec, topic: Topic, group: Group = "neighbours") -> Column | None:
    return spec and Column(spec[0], group, spec[2], topic._replace(kind=spec[1]))
