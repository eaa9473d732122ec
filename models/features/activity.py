"""What a node's own edge rows say: counts, partners, amounts, rhythm and money passed through."""

from collections.abc import Collection, Iterator

import numpy as np

from steadygraph.models.features.activity_series import FINE, series_of
from steadygraph.models.features.aggregation import Aggregate, Aggregator, Statistic
from steadygraph.models.features.columns import Column, Plain, stretched
from steadygraph.models.features.edge_lists import EdgeLists, Positions, excerpt_of
from steadygraph.models.features.layout import MOST_RELATIONS, Layout
from steadygraph.models.features.threads import chunks_by_cost, in_threads
from steadygraph.models.features.topics import of_edges, within
from steadygraph.models.kernels.jit import Floats

Spec = tuple[str, Statistic, str, Plain, bool]
"""A series, its statistic, the column's name, the way back to the user's unit, and `logged`."""

_CHUNK = 2**15
_COUNT = stretched()


class Activity:
    """Each column is a statistic of a series, which has a value for each entry."""

    def __init__(self, layout: Layout, dropped: Collection[int] = ()) -> None:
        self._layout = layout
        relations = range(layout.relations if layout.detailed else 0)
        specs = [(spec, -1) for spec in _overall(layout)]
        specs += [(spec, at) for at in relations for spec in _by_relation(layout)]
        self.places = [at for at in range(len(specs)) if at not in dropped]
        """Where `columns` stand among all that the layout allows."""
        specs = [specs[at] for at in self.places]
        self._series = sorted({spec[0] for spec, _ in specs})
        self._aggregator = Aggregator(self._aggregate(spec, at) for spec, at in specs)
        self.columns = self._aggregator.columns
        self.usual = np.full((MOST_RELATIONS, 2), -1, np.int64)
        """For each relation, the places of the typical size and of the total amount, or -1."""
        wanted = [("size", "mean"), ("number 0", "total")]
        for place, (spec, relation) in enumerate(specs):
            if spec[:2] in wanted:
                self.usual[relation, wanted.index(spec[:2])] = place

    def _aggregate(self, spec: Spec, relation: int) -> Aggregate:
        series, statistic, name, plain, logged = spec
        layout = self._layout
        topic = of_edges(layout, relation, series, statistic)
        counts = series in ("new partner", "new in relation") and statistic != "mean"
        name = f"{layout.edges(relation)}: {name}"
        if counts and statistic == "total":
            name = f"number of {layout.partners(relation)}"
        column = Column(name, "activity", plain, topic, local=True)
        empty = 0 if counts else np.nan
        return Aggregate(column, self._series.index(series), statistic, relation, logged, empty)

    def table(self, edges: EdgeLists, nodes: Positions, lengths: Positions) -> Floats:
        """From the first `lengths` entries. A node may recur, in a run of growing lengths."""
        table = np.empty((len(nodes), len(self.columns)), np.float32)
        last = np.append(nodes[1:] != nodes[:-1], True)[: len(nodes)]

        def fill(chunk: slice) -> None:
            # A node's series are worked out once, on the longest list of its run.
            final = np.append(last[chunk][:-1], True)
            excerpt = excerpt_of(edges, nodes[chunk][final], lengths[chunk][final])
            own = edges.take(excerpt.entries, excerpt.starts, excerpt.ends)
            series = series_of(own, self._layout, set(self._series))
            values = np.array([series[name] for name in self._series], np.float32).T
            starts = excerpt.starts[np.cumsum(final) - final]
            table[chunk] = self._aggregator(starts, starts + lengths[chunk], own.relation, values)

        in_threads(fill, chunks_by_cost(lengths * last + 1, _CHUNK) if self.columns else [])
        return table


def _overall(layout: Layout) -> Iterator[Spec]:
    yield "new partner", "total", "partners", _COUNT, True
    clock = layout.clock if layout.timed else None
    if clock and layout.relations > 1:
        yield "elapsed", "highest", "time from first to last", clock.plain, True
    if not layout.directed:
        return
    yield "outgoing", "mean", "share that go out", float, False
    yield "mutual", "last", "partners in both directions", _COUNT, True
    yield "reciprocity", "last", "share of partners in both directions", float, False
    if clock:
        yield "turn", "mean", "share that reverse the direction of the one before", float, False
        yield "dwell", "lowest", "shortest wait from receiving to sending", clock.plain, False
        yield "dwell", "mean", "typical wait from receiving to sending", clock.plain, False
    if layout.amount:
        name, amount = layout.amount.name, stretched(layout.amount.unit)
        yield "sent", "last", f"share of {name} that goes out", float, False
        yield "held", "last", f"{name} received less sent", amount, True
        if clock:
            yield "held", "highest", f"most {name} held", amount, True
            yield "held", "lowest", f"least {name} held", amount, True
            yield "passed", "mean", f"share that pass on a like {name}", float, False
            title = f"number that pass on a like {name} {within(layout, 1)}"
            yield "swift", "total", title, _COUNT, True


def _by_relation(layout: Layout) -> Iterator[Spec]:
    yield "new in relation", "total", "partners", _COUNT, True
    yield "new in relation", "count", "number", _COUNT, True
    yield "new in relation", "mean", "share with a new partner", float, False
    for place, number in enumerate(layout.numbers):
        statistics: tuple[Statistic, ...] = ("mean", "lowest", "highest", "total", "spread")
        for statistic in statistics:
            name = f"{'spread of' if statistic == 'spread' else statistic} {number.name}"
            yield f"number {place}", statistic, name, stretched(number.unit), True
    if layout.amount:
        name = layout.amount.name
        yield "size", "mean", f"typical {name}", stretched(layout.amount.unit / FINE), False
        yield "size", "spread", f"unevenness of {name}", float, False
        yield "low", "total", f"number with {name} in the lowest tenth", _COUNT, True
        yield "high", "total", f"number with {name} in the highest tenth", _COUNT, True
        yield "high", "mean", f"share with {name} in the highest tenth", float, False
        if layout.timed:
            yield "repeat", "mean", f"share that repeat the {name} before", float, False
    if layout.timed:
        yield from _rhythm(layout)
    for place, category in enumerate(layout.categories):
        for code, value in enumerate(category.values):
            name = f"share with {category.name or 'type'}={value}"
            yield f"category {place} {code}", "mean", name, float, False


def _rhythm(layout: Layout) -> Iterator[Spec]:
    assert layout.clock is not None
    span = layout.clock.plain
    yield "span", "highest", "time from first to last", span, True
    yield "span", "spread", "spread in time", span, True
    yield "elapsed", "lowest", "start after the node's first edge", span, True
    yield "elapsed", "mean", "mean time after the node's first edge", span, True
    yield "gap", "mean", "typical gap", span, False
    yield "gap", "lowest", "shortest gap", span, False
    yield "gap", "highest", "longest gap", span, False
    yield "gap", "spread", "unevenness of gaps", float, False
    for window in range(3):
        yield f"burst {window}", "highest", f"most {within(layout, window)}", _COUNT, True
    yield "burst 1", "mean", f"usual number {within(layout, 1)}", _COUNT, True
    yield "fan", "highest", f"most new partners {within(layout, 1)}", _COUNT, True
    if layout.amount:
        name, amount = layout.amount.name, stretched(layout.amount.unit)
        yield "volume", "highest", f"most {name} {within(layout, 1)}", amount, True
