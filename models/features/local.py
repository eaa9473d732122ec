"""What a node's own edge rows say: counts, partners, amounts, rhythm and money passed through."""

from collections.abc import Collection, Iterator

import numpy as np
from numpy.typing import NDArray

from steadygraph.models.features import local_kernels as kernels
from steadygraph.models.features import phrases
from steadygraph.models.features.columns import Column, Plain, stretched
from steadygraph.models.features.layout import MOST_TYPES, Layout
from steadygraph.models.features.links import Links, Positions
from steadygraph.models.features.logarithm import squash
from steadygraph.models.features.phrases import within
from steadygraph.models.features.summary import ONE_GROUP, Pick, Statistic, Summary
from steadygraph.models.features.threads import chunks_by_cost, in_threads
from steadygraph.models.kernels.jit import Floats

Spec = tuple[str, Statistic, str, Plain, bool]
"""A series, its statistic, the column's name, the way back to the user's unit, and `squashed`."""

_RELATIONS = 2 * (MOST_TYPES + 1)
_CHUNK = 2**15
_COUNT = stretched()


class Local:
    """Each column is a statistic of a series, which has a value for each entry."""

    def __init__(self, layout: Layout, dropped: Collection[int] = ()) -> None:
        self._layout = layout
        relations = range(layout.relations if layout.detailed else 0)
        specs = [(spec, -1) for spec in _overall(layout)]
        specs += [(spec, at) for at in relations for spec in _by_relation(layout)]
        self.places = [at for at in range(len(specs)) if at not in dropped]
        """Of `columns`, among all that the layout has."""
        specs = [specs[at] for at in self.places]
        names = _series_names(layout, {spec[0] for spec, _ in specs})
        self._series = {name: place for place, name in enumerate(names)}
        self._overall = Summary([self._pick(spec, at) for spec, at in specs if at < 0])
        self._by_relation = Summary([self._pick(spec, at) for spec, at in specs if at >= 0])
        self.columns = self._overall.columns + self._by_relation.columns
        self.usual = np.full((_RELATIONS, 2), -1, np.int64)
        """For each relation, the places of the typical size and of the total amount, or -1."""
        wanted = [(self._series.get("size"), "mean"), (self._series.get("number 0"), "total")]
        for place, pick in enumerate(self._by_relation.picks, len(self._overall.columns)):
            if (pick.series, pick.statistic) in wanted:
                self.usual[pick.group, wanted.index((pick.series, pick.statistic))] = place

    def _pick(self, spec: Spec, relation: int) -> Pick:
        series, statistic, name, plain, squashed = spec
        layout = self._layout
        phrase = phrases.of_edges(layout, relation, series, statistic, name)
        counts = series in ("new partner", "new in relation") and statistic != "mean"
        name = f"{layout.edges(relation)}: {name}"
        if counts and statistic == "total":
            name = f"number of {layout.partners(relation)}"
        column = Column(name, "activity", plain, phrase, local=True)
        empty = 0 if counts else np.nan
        return Pick(column, self._series[series], statistic, max(relation, 0), squashed, empty)

    def table(self, links: Links, nodes: Positions, lengths: Positions) -> Floats:
        """From the first `lengths` entries. A node may recur, in a run of growing lengths."""
        table = np.empty((len(nodes), len(self.columns)), np.float32)
        last = np.append(nodes[1:] != nodes[:-1], True)[: len(nodes)]
        width = len(self._overall.columns)

        def fill(chunk: slice) -> None:
            final = last[chunk].copy()
            final[-1] = True
            longest = lengths[chunk][final]
            runs = kernels.Runs(
                links.starts[nodes[chunk][final]], longest.cumsum() - longest, longest
            )
            starts = runs.rows[np.cumsum(final) - final]
            lists = starts, starts + lengths[chunk], *self._values(links, runs)
            table[chunk, :width] = self._overall(*lists, regrouped=ONE_GROUP)
            table[chunk, width:] = self._by_relation(*lists)

        in_threads(fill, chunks_by_cost(lengths * last + 1, _CHUNK) if self.columns else [])
        return table

    def _values(self, links: Links, runs: kernels.Runs) -> tuple[NDArray[np.int8], Floats]:
        """Each entry's relation, and its series."""
        layout, at, count = self._layout, self._series, int(runs.lengths.sum())
        relations, series = np.empty(count, np.int8), np.empty((count, len(at)), np.float32)
        numbers, amounts = len(layout.numbers), int(layout.amount is not None)
        room, state = np.empty(count), np.empty((_RELATIONS, 8))
        windows = np.zeros(3) if layout.clock is None else layout.clock.windows
        kernels.given(links, runs, numbers, series, relations)
        if "size" in at and layout.amount:
            low, high = np.array([layout.amount.low, layout.amount.high], "f4").tolist()
            kernels.amounts(links, runs, low, high, np.empty(_RELATIONS), series, at["size"])
            kernels.squash_series(room, series, at["size"])
        if "elapsed" in at:
            kernels.gaps(links, runs, state, room, series, at["elapsed"])
        if "burst 0" in at:
            kernels.bursts(links, runs, windows, amounts, state, series, at["burst 0"])
        if "outgoing" in at:
            kernels.flow(links, runs, windows[1], amounts, room, series, at["outgoing"])
        for place, category in enumerate(layout.categories):
            if (first := at.get(f"category {place} 0")) is not None:
                kernels.shares(links, runs, numbers + place, len(category.values), series, first)
        return relations, series


def sizes(amounts: Floats) -> Floats:
    """Logarithmic down to a small fraction of the usual amount."""
    return squash(amounts * np.float32(kernels.FINE))


def _series_names(layout: Layout, wanted: set[str]) -> Iterator[str]:
    """A kernel runs only if one of its series is wanted."""
    yield from kernels.MARKS
    yield from (f"number {place}" for place in range(len(layout.numbers)))
    categories = (
        [f"category {place} {value}" for value in range(len(category.values))]
        for place, category in enumerate(layout.categories)
    )
    for names in (kernels.AMOUNTS, kernels.GAPS, kernels.BURSTS, kernels.FLOW, *categories):
        if wanted.intersection(names):
            yield from names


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
            yield (
                "swift",
                "total",
                f"number that pass on a like {name} {within(layout, 1)}",
                _COUNT,
                True,
            )


def _by_relation(layout: Layout) -> Iterator[Spec]:
    yield "new in relation", "total", "partners", _COUNT, True
    yield "new in relation", "count", "number", _COUNT, True
    yield "new in relation", "mean", "share with a new partner", float, False
    for place, number in enumerate(layout.numbers):
        statistics: tuple[Statistic, ...] = ("mean", "lowest", "highest", "total", "spread")
        for statistic in statistics:
            name = f"{statistic}{' of' * (statistic == 'spread')} {number.name}"
            yield f"number {place}", statistic, name, stretched(number.unit), True
    if layout.amount:
        name = layout.amount.name
        yield (
            "size",
            "mean",
            f"typical {name}",
            stretched(layout.amount.unit / kernels.FINE),
            False,
        )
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
