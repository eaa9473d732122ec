"""Which column of a table of events is the label."""

import re

import polars as pl

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.cells import clean, is_plain
from steadygraph.graphs.meaning import answer, meaning
from steadygraph.graphs.values import MISSING_WORDS
from steadygraph.graphs.wording import listed
from steadygraph.ingest import roles
from steadygraph.ingest.columns.labels import NO_LABEL
from steadygraph.ingest.table import Table

_MOST_CLASSES = 10
_LABELS = (*roles.LABEL, *roles.MAYBE_LABEL, "labeled", "groundtruth", "outcome")
_OPINION = re.compile(
    "flagged|predict|score|rule|alert|alarm|model|suspect|suspicious|risky|blocked|approved|"
    "authori[sz]ed|valid|trusted|listed|prev|prior|past|histor|scenario|type|reason|^(is)?pos$"
)
"""What some system thought of the row, or what is said beside the label."""
_TRAIT = re.compile(
    "online|internation|foreign|domestic|abroad|border|weekend|night|holiday|present|chip|pin$|"
    "contactless|recurring|mobile|new|first|verified|3ds|secure|match|vpn|proxy|guest|member|"
    "premium|gender|male|weight|directed|active|same|^has|^used|count$|^num"
)
_RARE = 0.25


def label_candidates(table: Table, free: list[str]) -> tuple[list[str], bool]:
    """The columns that are likeliest to be the label, and whether their names say so."""
    values = {name: own for name in free if (own := _few_values(table.frame[name])) is not None}
    flags = [name for name, own in values.items() if _is_flag(own)]
    named = [
        name
        for name, own in values.items()
        if (
            meaning(name) is not None
            and answer(name) is None
            and (name in flags or own in ([], ["x"]))
        )
        or (roles.key(name) in _LABELS and (name in flags or _are_outcomes(name, own)))
        or (name in flags and None in map(answer, own) and True in map(meaning, own))
    ]
    sure = [name for name in named if not _OPINION.search(roles.key(name))]
    if sure := sure or [name for name in named if "suspicious" in roles.key(name)]:
        first, *others = [name for name in sure if values[name]] or sure
        return [first, *(name for name in others if not _agree(table, first, name))], True
    # A status that may be `fraud` must not pass for a feature, whatever else it may be.
    mixed = [name for name, own in values.items() if {"fraud", "chargeback"} & {*own}]
    return [name for name in flags if not _TRAIT.search(roles.key(name))] or mixed, False


def is_evident(table: Table, candidates: list[str]) -> bool:
    """Whether a label without a telling name is the only flag, comes last, and is seldom set."""
    if candidates != table.names[-1:] or _OPINION.search(roles.key(candidates[0])):
        return False
    counts = clean(table.frame[candidates[0]]).drop_nulls().rename("cell").value_counts()
    said = [(answer(cell), count) for cell, count in counts.rows()]
    yes, no = (sum(count for own, count in said if own is side) for side in (True, False))
    return 0 < yes <= _RARE * (yes + no)


def unclear_label(table: Table, candidates: list[str]) -> InvalidInputError:
    return InvalidInputError(
        f"Cannot tell which column of {table.title} is the label: it may be {listed(candidates)}. "
        "Set label_column to the one that marks what you look for, or to nothing if none does.",
        code="unclear_label",
        fields={"candidates": candidates, "columns": table.names},
    )


def _agree(table: Table, first: str, second: str) -> bool:
    """Whether one column only repeats the other, so that either will do."""
    pairs = table.frame.select(first, second).drop_nulls().unique()
    return len(pairs) > 1 and all(column.is_unique().all() for column in pairs)


def _few_values(column: pl.Series) -> list[str] | None:
    """Without the words for no label. None if there are too many for classes."""
    if not is_plain(column):
        return None
    for part in (column.head(1000), column):
        if len(distinct := part.unique()) > 2 * _MOST_CLASSES:
            return None
    words = {word.casefold().removesuffix(".0") for word in clean(distinct).drop_nulls()}
    words -= MISSING_WORDS | NO_LABEL
    return sorted(words) if len(words) <= _MOST_CLASSES else None


def _is_flag(values: list[str]) -> bool:
    """Yes and no, or words such as fraud and genuine. F and M are neither."""
    answers = all(answer(value) is not None for value in values)
    return bool(values) and (answers or all(meaning(value) is not None for value in values))


def _are_outcomes(name: str, values: list[str]) -> bool:
    """In an edge list, a `label` may as well be the kind of link, and `target` is an end."""
    numbered = roles.key(name) != "target" and {*values} <= {"0", "1", "2"}
    return numbered or any(meaning(value) for value in values if answer(value) is None)
