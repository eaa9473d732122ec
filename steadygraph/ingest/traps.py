"""What would make a model's results mislead: misspelt classes, and columns that tell too much."""

import re
import unicodedata
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadygraph.graphs.edges import Categories, EdgeRows
from steadygraph.graphs.graph import UNLABELLED, Attributes, Graph
from steadygraph.graphs.wording import counted, listed, quote
from steadygraph.ingest import roles
from steadygraph.ingest.intake import Intake

LEAK_TOLERANCE = 0.05
"""The share of a constant guess's mistakes that a column may make, and still be too good."""
_FEWEST_LABELS = 20
_FEWEST_OF_THE_RARE = 4
_MOST_COLUMNS = 500
_TRIAL_ROWS = 100


def warn_of_traps(graph: Graph, intake: Intake) -> None:
    _warn_of_spellings(graph, intake)
    for types in filter(None, (graph.node_types, graph.edges.types)):
        for names in _by_spelling(types.names).values():
            if names[1:]:
                message = f"{listed(names)} are separate types. If they are one, spell them alike."
                intake.warn("similar_types", message)
    _warn_of_leaks(graph, intake)
    if graph.node_count > 1 and _are_constant(graph.attributes):
        intake.warn(
            "constant_features",
            "Every node has the same features, so they tell no nodes apart. Check the export, or "
            "name the columns in ignore_columns to describe nodes by their edges.",
        )


def _are_constant(attributes: Attributes) -> bool:
    numbers, others = attributes.numbers, attributes.filled_others
    return (
        isinstance(numbers, np.ndarray)
        and bool(numbers.shape[1] or others)
        and not attributes.texts.width
        and all((part == numbers[0]).all() for part in (numbers[:100], numbers))
        and all(column.head(100).n_unique() == 1 == column.n_unique() for column in others)
    )


def _by_spelling(names: tuple[str, ...]) -> dict[str, list[str]]:
    spellings: dict[str, list[str]] = {}
    for name in names:
        plain = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
        spellings.setdefault(" ".join(plain.split()), []).append(name)
    return spellings


def _warn_of_spellings(graph: Graph, intake: Intake) -> None:
    sizes = Categories(graph.labels, graph.classes).counts()
    spellings = _by_spelling(graph.classes)
    totals = {plain: sum(sizes[name] for name in names) for plain, names in spellings.items()}
    for plain, names in spellings.items():
        if len(names) > 1:
            message = f"{listed(names)} are separate classes. If they are one, spell them alike."
            intake.warn("similar_labels", message)
        size = totals[plain]
        common = [
            other for other, total in totals.items() if total >= (4 if size < 4 else 20) * size
        ]
        if meant := _meant(plain, common):
            usual = max(spellings[meant], key=sizes.__getitem__)
            intake.warn(
                "similar_labels",
                f"The class {listed(names)} has only {counted(size, 'node')}, and looks like a "
                f"misspelling of {quote(usual)}. As a class of its own it changes the metrics: "
                "correct it, or name it in unlabelled.",
            )


def _meant(rare: str, common: list[str]) -> str | None:
    """Names that differ in their digits, such as `tier 1` and `tier 2`, are meant to."""
    digits = re.findall(r"\d+", rare)
    common = [
        name for name in common if 3 <= len(name) <= 100 and re.findall(r"\d+", name) == digits
    ]
    common = [name for name in common if abs(len(name) - len(rare)) < 2 and not name.isdigit()]
    close = get_close_matches(rare, common, 1, 0.75)
    return next(iter(close or (name for name in common if sorted(name) == sorted(rare))), None)


def _warn_of_leaks(graph: Graph, intake: Intake) -> None:
    causes = dict.fromkeys(_telling_columns(graph), "alone tells nearly every label")
    for name in _edge_outcomes(graph.edges) if graph.classes else ():
        causes.setdefault(f"Edge column {quote(name)}", "is named like an outcome")
    for column, cause in causes.items():
        intake.warn(
            "label_leak",
            f"{column} {cause}, so it may give the label away. If it is derived from the label, "
            "or known only afterwards, name it in ignore_columns.",
        )


def _edge_outcomes(edges: EdgeRows) -> Iterator[str]:
    """While only some positives are known, a flag on the rows of all of them fits no label."""
    for name in filter(roles.is_outcome, (*edges.numbers, *edges.categories)):
        cells = edges.numbers[name] if name in edges.numbers else edges.categories[name].codes
        if roles.is_outcome(name, surely=True) or pl.Series(cells).n_unique() <= 2:
            yield name


def _telling_columns(graph: Graph) -> Iterator[str]:
    """With one class, what counts is telling its nodes from the unlabelled ones."""
    labels = graph.labels + 1 if len(graph.classes) == 1 else graph.labels
    rows = np.flatnonzero(labels != UNLABELLED)
    sizes = np.bincount(labels[rows], minlength=1)
    enough = max(_FEWEST_LABELS, 4 * len(sizes))
    if len(rows) < enough or len(rows) - sizes.max() < _FEWEST_OF_THE_RARE:
        return
    # A few nodes of each class rule out most columns at little cost.
    by_class = rows[np.argsort(labels[rows].astype(np.int16), kind="stable")]
    groups = np.split(by_class, np.cumsum(sizes)[:-1])
    trial = np.concatenate([group[:: max(1, len(group) // _TRIAL_ROWS)] for group in groups])
    for name, values, ordered in _columns(graph):
        views = [(values, ordered)]
        if ordered and (odd := _unusual(values)) is not None:
            views.append((odd, False))
        if any(
            _tells(view[trial], labels[trial], ranked, 5 * LEAK_TOLERANCE)
            and _tells(view[rows], labels[rows], ranked, LEAK_TOLERANCE)
            for view, ranked in views
        ):
            yield name


def _columns(graph: Graph) -> Iterator[tuple[str, NDArray[Any], bool]]:
    """A value for each node, and whether the values have an order."""
    attributes, edges = graph.attributes, graph.edges
    numbers = attributes.numbers
    if isinstance(numbers, np.ndarray) or numbers.shape[1] <= _MOST_COLUMNS:
        for at, name in enumerate(attributes.number_names[:_MOST_COLUMNS]):
            cells = (
                numbers[:, at] if isinstance(numbers, np.ndarray) else numbers[:, [at]].toarray()
            )
            yield f"Column {quote(name)}", cells.reshape(len(cells)), True
    for column in attributes.filled_others[:_MOST_COLUMNS]:
        ordered = column.dtype == pl.Datetime
        if ordered or column.dtype == pl.String:
            values = column.to_physical() if ordered else column.hash()
            yield f"Column {quote(column.name)}", values.to_numpy(), ordered
    coded = {name: column.codes for name, column in edges.categories.items()}
    for name, cells in list((edges.numbers | coded).items())[:_MOST_COLUMNS]:
        if (odd := _unusual(cells)) is not None:  # such as a flag on the fraudulent transfers
            touched = np.zeros(graph.node_count, np.int8)
            touched[edges.source[odd]] = 1
            touched[edges.target[odd]] |= 2
            yield f"Edge column {quote(name)}", touched, False


def _unusual(cells: NDArray[Any]) -> NDArray[np.bool_] | None:
    """If most cells have one value, or none, those that differ."""
    kinds, counts = np.unique(cells[:: max(1, len(cells) // 1000)], return_counts=True)
    if 2 * counts.max(initial=0) <= counts.sum():
        return None
    usual = kinds[counts.argmax()]
    return np.asarray(~np.isnan(cells) if np.isnan(usual) else cells != usual)


def _tells(
    values: NDArray[Any], labels: NDArray[np.int32], ordered: bool, tolerance: float
) -> bool:
    """Whether a short rule on the values finds the labels.

    The rule gives each value its commonest class. So that it cannot just list the nodes, each
    range of numbers beyond one a class, and each category of very few, counts as a mistake."""
    sizes = np.bincount(labels)
    groups = np.unique(values, return_inverse=True)[1]
    pairs, counts = np.unique(groups * len(sizes) + labels, return_counts=True)
    order = np.lexsort((-counts, pairs // len(sizes)))
    best = order[np.diff(pairs[order] // len(sizes), prepend=-1) > 0]
    guesses = pairs[best] % len(sizes)
    rare = guesses != sizes.argmax()
    if ordered:
        named = np.count_nonzero(rare & (np.diff(guesses, prepend=-1) != 0))
        named -= np.count_nonzero(sizes) - 1
    else:
        named = np.count_nonzero(rare & (counts[best] < 3))
    mistakes = len(labels) - counts[best].sum() + max(named, 0)
    return bool(mistakes <= tolerance * (len(labels) - sizes.max()))
