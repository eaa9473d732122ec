"""Columns that give the label away, such as a status that is set once a case is confirmed.

A model that learns from one tests almost perfectly and finds nothing new. The sign of such a
column is that its telling values stop at the known cases, where a true trait of fraud also shows
on the cases that nobody has found yet.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadygraph.graphs.graph import UNLABELLED, Graph
from steadygraph.graphs.wording import quote
from steadygraph.schemas.results import LeftOut

Mask = NDArray[np.bool_]
Rule = Callable[[NDArray[Any]], Mask]
Rules = Callable[[NDArray[Any], Mask], Iterator[Rule]]

_TYPE = "type"
_FEWEST_CASES = 4
_FEWEST_NODES = 20
_MOST_COLUMNS = 500
_TRIAL_NODES = 2000
_MOST_MEASURES = 2
"""Where more measurements than this each tell the classes apart, the classes are simply easy."""
_OUTCOME = re.compile("fraud|outcome|verdict|anomal|outlier|illicit|launder|churn|spam", re.I)
_AFTERMATH = re.compile(
    f"{_OUTCOME.pattern}|status|clos(ed|ure)|blocked|frozen|suspend|banned|blacklist|investigat",
    re.I,
)


class _Bar(NamedTuple):
    """What the nodes with the telling values must be like."""

    recall: float
    """Their share of the known cases."""
    false_rate: float
    """The most of the other labelled nodes that they may include."""
    known: float
    """The share of them, unlabelled ones included, that are known cases."""


_OF_A_VALUE = _Bar(recall=0.5, false_rate=0.02, known=0.75)
_OF_A_VALUE_ALL_KNOWN = _OF_A_VALUE._replace(recall=0.8)
_OF_A_RANGE = _Bar(recall=0.9, false_rate=0.01, known=0.9)
_OF_A_SUSPECT_NAME = _Bar(recall=0.5, false_rate=0.1, known=0.3)
_LIFT = 5


class _Suspect(NamedTuple):
    table: str
    name: str
    values: NDArray[Any]
    """One for each node."""
    ordered: bool


def find_leaks(graph: Graph, sought: str | None, hidden: Mask | None = None) -> list[LeftOut]:
    """Of the columns that no upload option names. The labels of `hidden` nodes are not read."""
    if not graph.classes:
        return []
    found = {
        ("edges", name): "It is named like the outcome of a review."
        for name in (*graph.edges.numbers, *graph.edges.categories)
        if _OUTCOME.search(name)
    }
    shown = np.ones(graph.node_count, bool) if hidden is None else ~hidden
    nodes = np.flatnonzero(shown & graph.of_their_types(shown & (graph.labels != UNLABELLED)))
    labels, ranges = graph.labels[nodes], {}
    # With few unlabelled nodes, nothing shows whether a value stops at the known cases.
    usual = _OF_A_VALUE if np.mean(labels == UNLABELLED) >= 0.5 else _OF_A_VALUE_ALL_KNOWN
    suspects = _suspect_classes(graph.classes, sought, labels)
    for column in _columns(graph) if suspects else ():
        for code in suspects:
            values, known = column.values[nodes], quote(graph.classes[code])
            bar = _OF_A_SUSPECT_NAME if _AFTERMATH.search(column.name) else usual
            if share := _told(_telling_values, values, labels, code, bar):
                reason = f"It marks {share:.0%} of the nodes labelled {known}, and few others."
                found.setdefault((column.table, column.name), reason)
            elif column.ordered and _told(_telling_ranges, values, labels, code, _OF_A_RANGE):
                reason = f"A threshold on it alone picks out the nodes labelled {known}."
                ranges[column.table, column.name] = reason
    if len(ranges) <= _MOST_MEASURES:
        found = ranges | found
    kept = _named(graph)
    return [
        LeftOut(table=table, name=name, reason=reason)
        for (table, name), reason in found.items()
        if _key(name) not in kept
    ]


def without(graph: Graph, columns: Sequence[LeftOut]) -> Graph:
    of_nodes, of_edges = (
        {column.name for column in columns if column.table == table} for table in ("nodes", "edges")
    )
    if of_nodes:
        graph = replace(graph, attributes=graph.attributes.without(of_nodes))
    if of_edges:
        rows = graph.edges
        fewer = replace(
            rows,
            numbers={name: cells for name, cells in rows.numbers.items() if name not in of_edges},
            categories={
                name: cells for name, cells in rows.categories.items() if name not in of_edges
            },
            types=None if _TYPE in of_edges else rows.types,
            flags=tuple(name for name in rows.flags if name not in of_edges),
        )
        graph = replace(graph, edge_rows=fewer.indexed(rows.leaving, rows.arriving))
    return graph


def _suspect_classes(
    classes: tuple[str, ...], sought: str | None, labels: NDArray[np.int32]
) -> list[int]:
    """A value that marks the ordinary nodes, as `verified` may, is no leak."""
    sizes = np.bincount(labels[labels != UNLABELLED], minlength=len(classes))
    if len(labels) < _FEWEST_NODES or (sought is None and len(classes) > 2):
        return []
    return [
        code
        for code, name in enumerate(classes)
        if _FEWEST_CASES <= sizes[code] < len(labels)
        and (name == sought if sought else sizes[code] <= len(labels) / 2)
    ]


def _told(
    candidates: Rules, values: NDArray[Any], labels: NDArray[np.int32], code: int, bar: _Bar
) -> float:
    """The share of the class that one of the candidate rules marks, or 0 if none meets the bar."""
    cases = labels == code
    # A sample of the cases and of the rest rules out most columns at little cost.
    trial = np.concatenate([_some(np.flatnonzero(each)) for each in (cases, ~cases)])
    for rule in candidates(values[trial], cases[trial]):
        if rule(values[trial[cases[trial]]]).mean() < 0.9 * bar.recall:
            continue
        marked = rule(values)
        recall, others = marked[cases].mean(), marked[~cases & (labels != UNLABELLED)]
        if (
            recall >= max(bar.recall, _LIFT * marked[~cases].mean())
            and others.sum() <= bar.false_rate * len(others)
            and cases[marked].mean() >= bar.known
        ):
            return float(recall)
    return 0.0


def _telling_values(values: NDArray[Any], cases: Mask) -> Iterator[Rule]:
    """Being one of the cases' few favourite values, or differing from the others' usual one."""
    kinds, counts = np.unique(values[cases], return_counts=True)
    favourites = [
        kind
        for kind in kinds[np.argsort(-counts, kind="stable")[:3]]
        if (own := values[cases] == kind).sum() > 1
        and own.mean() >= _LIFT * np.mean(values[~cases] == kind)
    ]
    yield lambda cells: np.isin(cells, favourites)
    if (usual := _usual(values[~cases])) is not None:
        yield lambda cells: cells != usual


def _telling_ranges(values: NDArray[Any], cases: Mask) -> Iterator[Rule]:
    low, high = np.quantile(values[cases], [0.05, 0.95], method="nearest")
    if np.mean(values[~cases] >= low) < 2 * _OF_A_RANGE.false_rate:
        yield lambda cells: cells >= low
    if np.mean(values[~cases] <= high) < 2 * _OF_A_RANGE.false_rate:
        yield lambda cells: cells <= high


def _columns(graph: Graph) -> Iterator[_Suspect]:
    """An entry of a vector is no column of a user's table, and could not be left out of one."""
    own, edges = graph.attributes, graph.edges
    if isinstance(own.numbers, np.ndarray):
        for at, name in enumerate(own.number_names[:_MOST_COLUMNS]):
            if not name.endswith("]"):
                yield _Suspect("nodes", name, _comparable(own.numbers[:, at]), True)
    for column in (*own.filled_others[:_MOST_COLUMNS], *own.texts):
        if column.dtype == pl.Datetime:
            yield _Suspect("nodes", column.name, _comparable(column.to_physical().to_numpy()), True)
        else:
            yield _Suspect("nodes", column.name, column.hash().to_numpy(), False)
    coded = {name: column.codes for name, column in edges.categories.items()}
    coded |= {_TYPE: edges.types.codes} if edges.types else {}
    for name, cells in list((edges.numbers | coded).items())[:_MOST_COLUMNS]:
        if (usual := _usual(_comparable(_some(cells)))) is not None:
            odd = _comparable(cells) != usual  # such as a flag on the fraudulent transfers
            touched = np.zeros(graph.node_count, np.int8)
            touched[edges.source[odd]] = 1
            touched[edges.target[odd]] |= 2
            yield _Suspect("edges", name, touched, False)


def _named(graph: Graph) -> set[str]:
    """The columns that the user asked for by name, and those that the graph's form rests on."""
    options, edges = graph.provenance.get("options", {}), graph.edges
    names = [graph.type_column, graph.time_column]
    names += [edges.weight_column, edges.amount_column, edges.currency_column]
    names.append(_TYPE if options.get("edge_type_column") else None)
    for option in ("feature_columns", "edge_columns", "text_columns", "categorical_columns"):
        names += [name for value in options.get(option) or () for name in value.split(",")]
    return {_key(re.sub("^(nodes|edges):", "", name.strip())) for name in names if name}


def _key(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def _usual(values: NDArray[Any]) -> Any:
    """The value that most cells have, if any."""
    kinds, counts = np.unique(values, return_counts=True)
    return kinds[counts.argmax()] if 2 * counts.max(initial=0) > len(values) else None


def _comparable(values: NDArray[Any]) -> NDArray[Any]:
    """Being empty is a value too, but NaN equals nothing."""
    return np.where(np.isnan(values), -np.inf, values) if values.dtype.kind == "f" else values


def _some(items: NDArray[Any]) -> NDArray[Any]:
    return items[:: 1 + len(items) // _TRIAL_NODES]
