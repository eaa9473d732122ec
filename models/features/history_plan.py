"""Whether a graph is a table of events, and how each entity's past is read then."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from steadygraph.config.money import find_amount
from steadygraph.graphs.chunks import chunks
from steadygraph.graphs.features.transform import Features
from steadygraph.graphs.graph import Graph
from steadygraph.graphs.money import size_of, unit_of
from steadygraph.models.features.layout import (
    DAY,
    HOUR,
    MINUTE,
    Clock,
    Layout,
    Positive,
    StoredPart,
)

MOST_ENTITIES = 16
MOST_PARTNERS = 5
MOST_CLASSES = 8
"""With more, labels are not read."""
MOST_WINDOWS = 5
_SAMPLE = 1_000_000
_SHARED = 0.01

Place = Annotated[int, Field(ge=0)]


class Entity(StoredPart):
    """A column that names entities, which is a type of edge."""

    name: str
    receives: bool
    """Whether its edges lead from the event to the entity."""
    side: int = Field(ge=0, lt=MOST_ENTITIES)
    """Its place among the columns that name the same entities."""


class Amount(StoredPart):
    """An amount that events have among their own numbers, and not on their edges."""

    name: str
    place: Place
    unit: Positive

    @classmethod
    def of(cls, names: tuple[str, ...], features: Features) -> Self | None:
        if (name := find_amount(names)) is None:
            return None
        sizes = np.abs(features.values[:, names.index(name)])
        if not len(sizes := sizes[sizes > 0]):
            return None
        return cls(name=name, place=names.index(name), unit=np.quantile(sizes, 0.5, method="lower"))


class HistoryPlan(StoredPart):
    """All that a fitted featurizer of events stores, but for its own columns."""

    layout: Layout
    noun: str
    entities: tuple[Entity, ...] = Field(min_length=1, max_length=MOST_ENTITIES)
    """Those with the most values first."""
    flows: bool
    """Whether the first two are the sender and the receiver, among the same entities."""
    windows: tuple[Positive, ...] = Field(min_length=1, max_length=MOST_WINDOWS)
    amount: Amount | None
    classes: tuple[str, ...] = Field(max_length=MOST_CLASSES)
    priors: tuple[Annotated[float, Field(ge=0, le=1)], ...]
    """Each class's share of the training labels."""
    compared: tuple[Place, ...] = Field(max_length=16)
    """The own columns in which an event is compared with the earlier ones."""
    joined: tuple[tuple[Place, Place], ...] = Field(max_length=1024)
    """Pairs of an entity column and an own column of its entities."""
    hubs: tuple[tuple[Place, str], ...] = Field((), max_length=1024)
    """Pairs of an entity column and the id of an entity that is common there."""
    kept: tuple[Place, ...] = Field((), max_length=4096)
    """Those of the kernel's columns that vary."""

    as_of: bool = True
    left_out: tuple[()] = ()

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        """Kernels check no index."""
        columns = [column for column, _ in (*self.joined, *self.hubs)] + [int(self.flows)]
        if max(columns) >= len(self.entities) or len(self.priors) != len(self.classes):
            raise ValueError("no such entity or class")
        if self.layout.clock is None or sorted(self.windows) != list(self.windows):
            raise ValueError("its times are wrong")
        return self

    @property
    def views(self) -> list[tuple[int, int]]:
        """See `Reading.views`."""
        return [(at, at) for at in range(len(self.entities))] + [(0, 1), (1, 0)] * self.flows

    @property
    def partners(self) -> int:
        return min(len(self.entities), MOST_PARTNERS)


def entities_of(graph: Graph) -> tuple[tuple[Entity, ...], bool] | None:
    """The entity columns, and whether money flows from the first to the second.

    None unless the graph says no more than a table would: each edge ties an event to an entity
    without a time or a label, at the event's time, and an event has one edge of a type at most.
    """
    rows, times, kinds = graph.edges, graph.node_times, graph.node_types
    if times is None or rows.types is None or not 0 < len(rows.types.names) <= MOST_ENTITIES:
        return None
    size = size_of(rows)
    if (rows.numbers.keys() | rows.categories.keys()) - {size, unit_of(rows, size)}:
        return None
    timed, count = ~np.isnan(times), len(rows.types.names)
    is_event = timed if kinds is None else graph.of_their_types(timed)
    named = np.zeros((count, graph.node_count), bool)
    leaving = np.zeros(count, np.int64)
    for chunk in chunks(len(rows), _SAMPLE):
        source, target, codes = rows.source[chunk], rows.target[chunk], rows.types.codes[chunk]
        leaves = is_event[source]
        if (leaves == is_event[target]).any() or (codes < 0).any():
            return None
        if rows.times is not None:
            gaps = np.abs(rows.times[chunk] - times[np.where(leaves, source, target)])
            if (gaps > 0).any():
                return None
        named[codes, source] = named[codes, target] = True
        leaving += np.bincount(codes[leaves], minlength=count)
    sizes = np.array(list(rows.types.counts().values()))
    if (graph.labels[~is_event] >= 0).any() or ((named & is_event).sum(axis=1) != sizes).any():
        return None
    named, receives = named[:, ~is_event], 2 * leaving > sizes
    values = named.sum(axis=1)
    order = [at for at in np.argsort(-values, kind="stable").tolist() if sizes[at]]
    common = np.array([(named & each).sum(axis=1) for each in named])
    shares = common > _SHARED * np.minimum(values, values[:, None])
    ends = [(a, b) for a in order for b in order if shares[a, b] and receives[b] > receives[a]]
    order = list(dict.fromkeys([*(ends[0] if ends else ()), *order]))
    sides: dict[int, int] = {}
    for at in order:
        sides[at] = max((side + 1 for other, side in sides.items() if common[at, other]), default=0)
    names = rows.types.names
    found = (Entity(name=names[at], receives=receives[at], side=sides[at]) for at in order)
    return (tuple(found), bool(ends)) if order else None


def windows_of(clock: Clock) -> tuple[float, ...]:
    """The longest that a quarter of the table's time holds, but none shorter than its steps."""
    spans = clock.spans((1,), (1, MINUTE, HOUR, DAY, 7 * DAY, 30 * DAY))
    fitting = spans[(spans <= clock.span * clock.tick / 4) & (spans > clock.tick * 0.999)]
    fitting = fitting if len(fitting) else spans[spans <= max(clock.tick, spans[0])][-1:]
    return tuple(fitting[-MOST_WINDOWS:].tolist())
