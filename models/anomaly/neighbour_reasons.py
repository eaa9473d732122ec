"""Sentences about how a node and its neighbours disagree."""

from collections.abc import Callable

import numpy as np

from steadygraph.models.anomaly.agreement import CLASSES
from steadygraph.models.anomaly.evidence import Floats
from steadygraph.models.anomaly.signals import CLASS_GAP, NEIGHBOURS
from steadygraph.models.anomaly.suspect import Suspect, listed, shortened, strongest

_CLEAR_GAP = 0.99
"""The least difference that is mentioned, in standard deviations. A flag that differs has 1."""
_CATEGORY_GAP = 1.5
"""The difference that a category counts as if no neighbour has it."""


def _neighbours(suspect: Suspect) -> list[str]:
    if not len(suspect.neighbours):
        return []
    sentences = [*_classes(suspect), *_table(suspect), *_bag(suspect)]
    return sentences or [f"Its features are not what one would expect beside {_named(suspect)}."]


def _class_gap(suspect: Suspect) -> list[str]:
    if not len(suspect.neighbours):
        return [f"Its features are unusually one-sided{_favoured(suspect)}."]
    if suspect.layout.structural or suspect.measurements.scores[suspect.node, NEIGHBOURS] > 1:
        return _neighbours(suspect)  # It says the same in plainer terms.
    return _classes(suspect) or [
        f"Its features are more one-sided{_favoured(suspect)} than {_named(suspect)} would lead "
        "one to expect."
    ]


def _favoured(suspect: Suspect) -> str:
    own_logits = suspect.evidence.own_logits
    if not suspect.classes or own_logits is None:
        return ""
    return f" toward the class {shortened(suspect.classes[own_logits[suspect.node].argmax()])}"


def _classes(suspect: Suspect) -> list[str]:
    own_logits, logits = suspect.evidence.own_logits, suspect.evidence.logits
    if not suspect.classes or own_logits is None or logits is None or suspect.layout.structural:
        return []
    own, theirs = int(own_logits[suspect.node].argmax()), logits[suspect.neighbours].argmax(axis=1)
    usual = int(np.bincount(theirs).argmax())
    measured, node = suspect.measurements, suspect.node
    if (
        own == usual
        or max(measured.mismatches[node, CLASSES], measured.scores[node, CLASS_GAP]) < 1
    ):
        return []
    agreeing = suspect.neighbours[theirs == usual]
    some = "" if len(agreeing) == len(theirs) else f"{len(agreeing):,} of "
    verb = "is" if len(agreeing) == 1 else "are"
    return [
        f"Its own features point to the class {shortened(suspect.classes[own])}, but {some}"
        f"{suspect.its_neighbours} ({suspect.ids(agreeing)}) {verb} predicted as "
        f"{shortened(suspect.classes[usual])}."
    ]


def _table(suspect: Suspect) -> list[str]:
    layout = suspect.layout
    if layout.structural or not layout.table:
        return []
    shares = suspect.holders[: layout.table] / len(suspect.neighbours)
    gaps = _CATEGORY_GAP * (suspect.row[: layout.table] - shares)
    gaps[: layout.numbers] = np.abs(suspect.row[: layout.numbers] - suspect.neighbour_numbers)
    gaps[np.flatnonzero(suspect.imputed)] = 0
    gaps[layout.numbers : layout.numbers + len(suspect.transform.marked)] = 0
    differences = [_difference(suspect, column) for column in strongest(gaps, _CLEAR_GAP)]
    return [f"It differs from {_named(suspect)}: {'; '.join(differences)}."] if differences else []


def _difference(suspect: Suspect, column: int) -> str:
    if column < suspect.layout.numbers:
        theirs = suspect.value(column, suspect.neighbour_numbers[column])
        return f"{suspect.cells([column])} against their {theirs}"
    count = suspect.holders[column]
    return f"{suspect.name(column)} holds for {f'only {count:,.0f}' if count else 'none'} of them"


def _bag(suspect: Suspect) -> list[str]:
    if suspect.layout.structural:
        if not suspect.mostly_unshared:
            return []
        return [f"It has few or no neighbours in common with {_named(suspect)}."]
    own = suspect.words != 0
    if not own.any():
        return []
    holders = suspect.holders
    unshared = own & (holders == 0)
    rarity = suspect.signals.agreement.embedding.weights
    lacking = ~own & (holders >= max(1, len(suspect.neighbours) / 3))
    lacking[: suspect.layout.table] = False
    parts = []
    if unshared.any():
        parts.append(
            f"it alone has {unshared.sum():,} of its {own.sum():,} word features "
            f"(such as {_names(suspect, unshared * rarity)})"
        )
    if lacking.any():
        parts.append(f"it lacks their {_names(suspect, lacking * holders * rarity)}")
    evidence = ", and ".join(parts)
    return [f"It has little in common with {_named(suspect)}: {evidence}."] if parts else []


def _residual(suspect: Suspect) -> list[str]:
    residual = suspect.evidence.residual
    if residual is None or not len(suspect.neighbours):
        return []
    typical = np.exp(suspect.signals.typical("residual", len(suspect.neighbours)))
    if not suspect.layout.table:
        typical /= np.sqrt(np.count_nonzero(suspect.words) or 1)
    return [
        f"Message passing with {suspect.its_neighbours} moves it far from what its own features "
        f"say: its residual is {residual[suspect.node]:.2g}, where {typical:.2g} is typical."
    ]


def _clique(suspect: Suspect) -> list[str]:
    triangles = suspect.evidence.triangles
    if triangles is None or len(suspect.neighbours) < 2:
        return []
    unlike = "" if suspect.layout.structural else ", for nodes that are so little alike"
    return [
        f"It forms an unusually tight group with {_named(suspect)}{unlike}: each of its edges "
        f"lies in about {triangles[suspect.node]:.1f} triangles."
    ]


def _named(suspect: Suspect) -> str:
    return f"{suspect.its_neighbours} ({suspect.ids(suspect.neighbours)})"


def _names(suspect: Suspect, strengths: Floats) -> str:
    return listed([suspect.name(column) for column in strongest(strengths)])


WRITERS: dict[str, Callable[[Suspect], list[str]]] = {
    "neighbours": _neighbours,
    "classes": _class_gap,
    "residual": _residual,
    "clique": _clique,
}
