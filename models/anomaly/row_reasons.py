"""Sentences about a node's own features."""

from collections.abc import Callable

import numpy as np

from steadygraph.graphs.features.scaling import LINEAR_RANGE
from steadygraph.models.anomaly.evidence import Floats
from steadygraph.models.anomaly.guard import stretched
from steadygraph.models.anomaly.suspect import NAMED, Suspect, listed, number, strongest


def _empty(suspect: Suspect) -> list[str]:
    if suspect.evidence.features.blank[suspect.node]:
        return ["All of its features are zero or missing."]
    if suspect.layout.has_words:
        return ["All of its word features are zero."]
    count = len(suspect.layout.zeros)
    names = listed([suspect.name(column) for column in range(NAMED)], count)
    return [f"All of its numbers are zero: {names}."]


def _impossible(suspect: Suspect) -> list[str]:
    words = suspect.words
    if words.min() >= 0:
        columns = suspect.layout.flags
        strays = strongest(np.abs(suspect.row[columns] * (suspect.row[columns] - 1)))
        cells = suspect.cells(columns[stray] for stray in strays)
        return [f"{cells}, although these columns otherwise hold 0 or 1."]
    return [
        f"It has negative values in {int((words < 0).sum()):,} of the features that are otherwise "
        f"never below zero: {suspect.cells(strongest(-words))}."
    ]


def _value(suspect: Suspect) -> list[str]:
    ranges = suspect.signals.guard.numbers
    values = stretched(suspect.row[: suspect.layout.numbers])
    far, unusual = ranges.in_limits(values), ranges.in_scales(values)
    columns = strongest(far, 1) or strongest(unusual, 0.8 * unusual.max())
    return [_one_value(suspect, column) for column in columns]


def _one_value(suspect: Suspect, column: int) -> str:
    ranges = suspect.signals.guard.numbers
    is_far = ranges.in_limits(stretched(suspect.row[: suspect.layout.numbers]))[column] > 1
    low, high = _compressed(ranges.usual[:, column])
    own, bottom, top = suspect.row[column], suspect.value(column, low), suspect.value(column, high)
    usual = f"range of {bottom} to {top}" if low < high else f"value of {top}"
    if low <= own <= high:
        sentence = f"{suspect.cells([column])}, which is rare beside its other values"
    else:
        place = f"{'far ' if is_far else ''}{'above' if own > high else 'below'}"
        sentence = f"{suspect.cells([column])}, {place} the usual {usual}"
    if len(suspect.neighbours):
        theirs = suspect.value(column, suspect.neighbour_numbers[column])
        typically = "typically " if len(suspect.neighbours) > 1 else ""
        sentence += f"; for {suspect.its_neighbours} it is {typically}{theirs}"
    return f"{sentence}."


def _compressed(values: Floats) -> Floats:
    """The inverse of `stretched`."""
    excess = np.maximum(np.abs(values) - LINEAR_RANGE, 0)
    compressed: Floats = values + np.sign(values) * (np.log1p(excess) - excess)
    return compressed


def _combination(suspect: Suspect) -> list[str]:
    shares = suspect.signals.guard.combination.shares(suspect.row[: suspect.layout.numbers])
    shares[suspect.imputed] = 0
    columns = strongest(shares, 0.15 * shares.max())
    if len(columns) < 2:
        return [_one_value(suspect, column) for column in columns]
    return [f"Its values rarely occur together, above all that {suspect.cells(columns)}."]


def _size(suspect: Suspect) -> list[str]:
    if not suspect.layout.has_bag:
        usual = suspect.signals.guard.numbers.centre[: len(suspect.layout.zeros)]
        columns = strongest(np.abs(usual - suspect.layout.zeros) * ~suspect.imputed[: len(usual)])
        examples = f": {suspect.cells(columns)}" if columns else ""
        return [f"Its numbers are all much nearer to zero than other nodes'{examples}."]
    ranges, words = suspect.signals.guard.sizes, suspect.words
    sizes = np.array([np.count_nonzero(words), np.linalg.norm(words.astype(np.float64))])
    by_count, by_length = ranges.in_scales(np.log(sizes))
    typical_count, typical_length = np.exp(ranges.centre)
    if by_count >= by_length / 2:
        only = "only " if sizes[0] < typical_count else ""
        return [
            f"It has {only}{sizes[0]:,.0f} of the {len(words) - suspect.layout.table:,} word "
            f"features, where a typical node has {typical_count:,.0f}."
        ]
    ratio = number(float(f"{sizes[1] / typical_length:.2g}"))
    largest = suspect.cells(strongest(np.abs(words)))
    return [f"Its word features are {ratio} times the typical size; of the largest, {largest}."]


def _padding(suspect: Suspect) -> list[str]:
    present = suspect.words != 0
    rarity = suspect.signals.agreement.embedding.weights
    names = listed([suspect.name(column) for column in strongest(present / (1 + rarity))])
    return [
        f"Its {present.sum():,} word features include unusually many common ones, such as {names}."
    ]


def _missing(suspect: Suspect) -> list[str]:
    share = suspect.evidence.features.missing[suspect.node]
    if not share:
        return []
    outputs = suspect.transform.outputs
    marks = (outputs[column] for column in np.flatnonzero(suspect.row[: suspect.layout.table]))
    names = [mark.source for mark in marks if mark.kind == "missing"]
    among = f", among them {listed(names[:NAMED])}" if names else ""
    return [f"{max(share, 0.01):.0%} of its values are missing{among}."]


WRITERS: dict[str, Callable[[Suspect], list[str]]] = {
    "empty": _empty,
    "impossible": _impossible,
    "value": _value,
    "combination": _combination,
    "size": _size,
    "missing": _missing,
    "padding": _padding,
}
