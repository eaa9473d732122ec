"""The split: one column of names, or a mask for each part."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.cells import (
    clean,
    is_plain,
    parse_booleans,
    without_missing_words,
    without_point,
)
from steadygraph.graphs.graph import NO_SPLIT, SPLIT_NAMES, TEST, TRAIN, VAL
from steadygraph.graphs.wording import quote
from steadygraph.ingest import roles
from steadygraph.ingest.columns.choices import Choices, named_column
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.table import Table

_SPELLINGS = {
    TRAIN: ("train", "training", "trn", "tr", "fit"),
    VAL: ("val", "valid", "validation", "validate", "dev", "development", "va", "eval"),
    TEST: ("test", "testing", "tst", "te", "holdout", "heldout"),
    NO_SPLIT: ("", "unlabelled", "unlabeled", "unused", "unassigned", "other", "rest", "predict"),
}
_PARTS = {spelling: part for part, spellings in _SPELLINGS.items() for spelling in spellings}


def read_split(tables: list[Table], choices: Choices, intake: Intake) -> NDArray[np.int8] | None:
    split = _read(tables, choices, intake)
    return split if split is not None and split.any() else None


def _read(tables: list[Table], choices: Choices, intake: Intake) -> NDArray[np.int8] | None:
    if intake.options.split_column is not None:
        found = named_column(tables, intake.options.split_column)
        return None if found is None else _from_column(*found, choices, intake)
    for table in tables:
        for name in table.aliases(roles.SPLIT + roles.MAYBE_SPLIT):
            if choices.is_free(table, name) and (
                roles.key(name) in roles.SPLIT or _names_parts(table.frame[name])
            ):
                return _from_column(table, name, choices, intake)
        masks = {
            part: name
            for part, keys in zip((TRAIN, VAL, TEST), roles.MASKS, strict=True)
            for name in table.aliases(keys)[:1]
            if choices.is_free(table, name)
        }
        if masks:
            return _from_masks(table, masks, choices)
    return None


def _text(column: pl.Series, table: Table) -> pl.Series:
    if not is_plain(column):
        raise InvalidInputError(
            f"Column {quote(column.name)} of {table.title} holds lists, but a node is in one part "
            "of the split.",
            code="invalid_split",
        )
    return without_point(without_missing_words(clean(column)))


def _parts(text: pl.Series) -> pl.Series:
    """Null where the spelling is unknown."""
    text = text.fill_null("")
    words = text.unique()
    keys = (
        words.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"[\s._-]|(set|mask)$", "")
    )
    parts = keys.replace_strict(_PARTS, default=None, return_dtype=pl.Int8)
    return text.replace_strict(words, parts, return_dtype=pl.Int8)


def _names_parts(column: pl.Series) -> bool:
    if not is_plain(column):
        return False
    parts = _parts(without_missing_words(clean(column)))
    return not parts.has_nulls() and bool((parts == TRAIN).any())


def _from_column(table: Table, name: str, choices: Choices, intake: Intake) -> NDArray[np.int8]:
    choices.take(table, name, "split")
    text = _text(table.frame[name], table)
    values, numbers = set(text.drop_nulls().unique().head(5)) - {"-1"}, {"0", "1", "2"}
    if values == numbers or (intake.appending and values and values < numbers):
        message = f"Read 0, 1 and 2 in column {quote(name)} as train, val and test."
        intake.warn("numbered_split", f"{message} If that is wrong, write the names.")
        return (text.cast(pl.Int8).fill_null(-1) + 1).to_numpy(writable=True)
    parts = _parts(text)
    if parts.has_nulls():
        advice = ". A split is train, val, test or empty; if this is none, use ignore_columns."
        raise table.refuse(text, parts.is_null(), advice, "invalid_split")
    return parts.to_numpy(writable=True)


def _from_masks(table: Table, masks: dict[int, str], choices: Choices) -> NDArray[np.int8]:
    split = np.zeros(table.height, np.int8)
    for part, name in masks.items():
        choices.take(table, name, "split")
        text = _text(table.frame[name], table)
        flags = parse_booleans(text)
        if (bad := flags.is_null() & text.is_not_null()).any():
            raise table.refuse(text, bad, ", but a mask holds true and false.", "invalid_split")
        members = flags.fill_null(0).to_numpy() > 0
        if len(twice := np.flatnonzero(members & (split != NO_SPLIT))):
            raise InvalidInputError(
                f"The node on {table.where(twice[0])} is in both {masks[split[twice[0]]]} and "
                f"{name}. A node can be in only one of {', '.join(filter(None, SPLIT_NAMES))}.",
                code="invalid_split",
            )
        split[members] = part
    return split
