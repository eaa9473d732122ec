"""Sentences about how a node and its neighbours disagree."""

from collections.abc import Callable

import numpy as np

from steadygraph.models.anomaly.agreement import CLASSES
from steadygraph.models.anomaly.evidence import Floats
from steadygraph.models.anomaly.suspect import Suspect, listed, shortened, strongest

_CLEAR_GAP = 1.0
"""In a column's standard deviations."""


def _neighbours(suspect: Suspect) -> list[str]:
    if not len(suspect.neighbours):
        return []
    sentences = [*_classes(suspect), *_table(suspect), *_bag(suspect)]
    return sentences or [f"Its features are not what one would expect beside {_named(suspect)}."]


def _classes(suspect: Suspect) -> list[str]:
    own_logits, logits = suspect.evidence.own_logits, suspect.evidence.logits
    if not suspect.classes or own_logits is None or logits is None or suspect.layout.structural:
        return []
    own, theirs = int(own_logits[suspect.node].argmax()), logits[suspect.neighbours].argmax(axis=1)
    usual = int(np.bincount(theirs).argmax())
    if own == usual or suspect.reading.mismatches[suspect.node, CLASSES] < 1:
        return []
    agreeing = suspect.neighbours[theirs == usual]
    some = "" if len(agreeing) == len(theirs) else f"{len(agreeing):,} of "
    return [
        f"Its own features point to the class {shortened(suspect.classes[own])}, but {some}"
        f"{suspect.its_neighbours} ({suspect.ids(agreeing)}) {'is' if len(agreeing) == 1 else 'are'} "
        f"predicted as {shortened(suspect.classes[usual])}."
    ]


def _table(suspect: Suspect) -> list[str]:
    layout = suspect.layout
    if layout.structural or not layout.table:
        return []
    gaps = np.zeros(layout.table)
    gaps[: layout.numbers] = np.abs(suspect.row[: layout.numbers] - suspect.neighbour_numbers)
    categories = slice(layout.numbers, layout.table)
    holders = _holders(suspect)
    gaps[categories] = 1.5 * (suspect.row - holders / len(suspect.neighbours))[categories]
    differences = [
        f"{suspect.cells([column])} against {suspect.value(column, suspect.neighbour_numbers[column])}"
        if column < layout.numbers
        else f"{suspect.name(column)} holds for {_how_many(holders[column])} of them"
        for column in strongest(gaps, 0.99 * _CLEAR_GAP)
    ]
    return [f"It differs from {_named(suspect)}: {'; '.join(differences)}."] if differences else []


def _bag(suspect: Suspect) -> list[str]:
    layout = suspect.layout
    own = suspect.row != 0
    own[: layout.table] = False
    if not own.any():
        return []
    holders = _holders(suspect)
    unshared = own & (holders == 0)
    if layout.structural:
        if unshared.sum() <= own.sum() / 2:
            return []
        return [f"Few or none of {_named(suspect)} are linked to each other."]
    rarity = suspect.signals.agreement.embedding.weights
    parts = []
    if unshared.any():
        examples = _names(suspect, unshared * rarity)
        parts.append(
            f"{unshared.sum():,} of its {own.sum():,} word features (such as {examples}) do not occur among them"
        )
    theirs = ~own & (holders >= max(1, len(suspect.neighbours) / 3))
    theirs[: layout.table] = False
    if theirs.any():
        parts.append(f"it lacks their {_names(suspect, theirs * holders * rarity)}")
    return (
        [f"It has little in common with {_named(suspect)}: {', and '.join(parts)}."]
        if parts
        else []
    )


def _residual(suspect: Suspect) -> list[str]:
    residual = suspect.evidence.residual
    if residual is None or not len(suspect.neighbours):
        return []
    typical = np.exp(suspect.signals.typical("residual", len(suspect.neighbours)))
    return [
        f"Message passing with {_named(suspect)} moves it far from what its own features say: its "
        f"residual is {residual[suspect.node]:.2g}, where {typical:.2g} is typical."
    ]


def _clique(suspect: Suspect) -> list[str]:
    triangles = suspect.evidence.triangles
    if triangles is None or len(suspect.neighbours) < 2:
        return []
    typical = np.expm1(suspect.signals.typical("clique", len(suspect.neighbours)))
    return [
        f"It forms an unusually tight group with {_named(suspect)}: each of its edges lies in "
        f"about {triangles[suspect.node]:.1f} triangles, where {typical:.1f} is typical."
    ]


def _holders(suspect: Suspect) -> Floats:
    """How many neighbours have each feature."""
    rows = suspect.neighbour_rows
    if isinstance(rows, np.ndarray):
        return np.asarray((rows != 0).sum(axis=0), np.float64)
    return np.bincount(rows.indices, rows.data != 0, rows.shape[1]).astype(np.float64)


def _named(suspect: Suspect) -> str:
    return f"{suspect.its_neighbours} ({suspect.ids(suspect.neighbours)})"


def _names(suspect: Suspect, strengths: Floats) -> str:
    return listed([suspect.name(column) for column in strongest(strengths)])


def _how_many(count: float) -> str:
    return f"only {count:,.0f}" if count else "none"


WRITERS: dict[str, Callable[[Suspect], list[str]]] = {
    "neighbours": _neighbours,
    "residual": _residual,
    "clique": _clique,
}
