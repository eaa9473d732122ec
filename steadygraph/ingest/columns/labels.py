"""Finding the label column, and turning it into classes."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.cells import are_integers, clean, is_plain, without, without_point
from steadygraph.graphs.edges import Categories
from steadygraph.graphs.values import FALSE_WORDS, MISSING_WORDS, TRUE_WORDS
from steadygraph.graphs.verdicts import NEGATIVE, POSITIVE
from steadygraph.graphs.wording import counted, listed, quote
from steadygraph.ingest import roles
from steadygraph.ingest.columns.choices import Choices, named_column
from steadygraph.ingest.columns.one_hot import one_hot_labels, without_one_hot
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.table import Table

Labels = tuple[NDArray[np.int32], tuple[str, ...]]

NO_LABEL = {"nan", "null", "n/a", "<na>", "#n/a", "\\n", "?", "unknown", "unlabelled", "unlabeled"}
"""Other words for "missing", such as "NA" and "none", can be classes among other text."""
_INTEGER = re.compile(r"[-+]?\d{1,18}")
_FRACTION = r"^-?\d*[.,]\d+([eE][-+]?\d+)?$"
_FEWEST_TO_REPEAT = 4
"""Among this many labels, classes would be expected to show one value twice."""


def read_labels(
    tables: list[Table],
    ids: pl.Series,
    choices: Choices,
    known: tuple[str, ...],
    intake: Intake,
    sure_only: bool,
) -> tuple[Table, pl.Series] | None:
    """Each row's class, as text. `known` are the classes that the graph already has.

    Beside a `labels` part, a column is the label only if it is named as one."""
    if intake.options.label_column is not None:
        named = named_column(tables, intake.options.label_column)
        found = named and (named[0], label_text(*named))
    else:
        found = _guess(tables, ids, choices, intake, sure_only)
    if found:
        choices.take(found[0], found[1].name, "label")
        return found[0], without_markers(found[1], found[0], known, intake)
    for table in tables if intake.options.label_column is None and not sure_only else ():
        free = [name for name in table.names if choices.is_free(table, name)]
        if one_hot := one_hot_labels(table, free, intake):
            for name in one_hot[0]:
                choices.take(table, name, "label")
            return table, one_hot[1]
    return None


def as_classes(text: pl.Series, intake: Intake) -> Labels:
    read = Categories.of(text)
    intake.check("classes", len(read.names), f"Label column {quote(text.name)}")
    numeric = all(map(_INTEGER.fullmatch, read.names))
    classes = tuple(sorted(read.names, key=int)) if numeric else read.names
    return read.recoded(classes), classes


def _guess(
    tables: list[Table], ids: pl.Series, choices: Choices, intake: Intake, sure_only: bool
) -> tuple[Table, pl.Series] | None:
    for table, name in _candidates(tables, choices):
        sure = name == table.declared.get("classes")
        weak = roles.key(name) not in roles.LABEL and not sure
        if sure_only and (weak or name == table.declared.get("label")):
            continue
        if weak and not is_plain(without_one_hot(table.frame[name])):
            continue
        text = label_text(table, name)
        if weak and not _is_discrete(table, text):
            continue
        if not sure and (reason := _why_no_classes(table, text, ids)):
            choices.take(table, name, "ignored", f"Not the label: {reason}.")
            message = f"Column {quote(name)} of {table.title} is not used as the label: {reason}."
            intake.warn("not_a_label", f"{message} Set label_column to choose one.")
        else:
            return table, text
    return None


def _candidates(tables: list[Table], choices: Choices) -> Iterator[tuple[Table, str]]:
    for table in tables:
        types = [table.declared[role] for role in ("classes", "label") if role in table.declared]
        named = [
            name for name in table.aliases(roles.LABEL + roles.MAYBE_LABEL) if name not in types
        ]
        last = table.names[-1:] if not table.headed and table is tables[0] else []
        for name in (*named, *types, *last):
            if choices.is_free(table, name):
                yield table, name


def label_text(table: Table, name: str) -> pl.Series:
    column = without_one_hot(table.frame[name])
    if column.dtype == pl.List and (column.list.len() <= 1).all():
        column = column.list.first()
    if not is_plain(column):
        raise InvalidInputError(
            f"Column {quote(name)} of {table.title} holds lists, but a node has one class. Choose "
            "another label_column, or name this one in ignore_columns.",
            code="invalid_label",
        )
    text = clean(column)
    values = text.drop_nulls().unique()
    values = values.filter(~values.str.to_lowercase().is_in(MISSING_WORDS | NO_LABEL))
    if are_integers(without_point(values)):
        return without_point(text)
    if values.str.contains(r"^[-+]?\d+(\.0+)?$").all():  # some have a plus sign
        text = text.str.replace(r"\.0+$", "")
        return (
            ("+" + text)
            .zip_with(("+" + text).is_in(text.unique().implode()).fill_null(False), text)
            .rename(name)
        )
    words = values.str.to_lowercase()
    if words.is_in(TRUE_WORDS | FALSE_WORDS).all() and words.n_unique() < len(words):
        return text.str.to_lowercase()
    return text


def _is_continuous(distinct: pl.Series, count: int) -> bool:
    many = len(distinct) > 10 or len(distinct) == count >= _FEWEST_TO_REPEAT
    return many and distinct.str.contains(_FRACTION).sum() * 2 > len(distinct)


def _is_discrete(table: Table, text: pl.Series) -> bool:
    """For a column whose name alone does not make it the label."""
    values = text.drop_nulls()
    distinct = values.unique()
    if distinct.str.contains(_FRACTION).any():
        return False
    numeric = are_integers(distinct)
    if not table.headed and numeric and table.frame.width > 2:
        # Whole numbers after other whole numbers are more likely the last feature.
        before = table.frame.to_series(-2).head(1000)
        if not is_plain(before) or not clean(before).str.contains(_FRACTION).any():
            return False
    most = max(10, len(values) // 4)
    if roles.key(text.name) == "y" and table.aliases(["x"]):
        most = 2 if distinct.is_in(["-1", "0", "1"]).all() else 0
        most = max(most, min(10, len(values) // 4))
    elif table.headed and len(values) >= _FEWEST_TO_REPEAT:
        most = min(most, len(values) - 1)
    return len(distinct) <= most or not numeric


def _why_no_classes(table: Table, text: pl.Series, ids: pl.Series) -> str | None:
    count, distinct = text.count(), text.drop_nulls().n_unique()
    if not count:
        return "it has no values"
    if text.name == table.declared.get("label") and distinct == 1:
        return "all nodes have the same one"
    has_rival = len(table.aliases(roles.LABEL)) > 1
    from_gephi = table.names[:2] == ["Id", "Label"] and not are_integers(text)
    is_caption = from_gephi or text.name == table.declared.get("caption")
    fewest = 3 if has_rival or is_caption else 10
    if text.drop_nulls().head(10).str.contains(" ").all():
        fewest = min(fewest, _FEWEST_TO_REPEAT)
    named = distinct >= 0.9 * count and count >= fewest
    if named or (count >= 3 and (text == ids).all()):
        return "nearly every node has its own value, as with a name"
    return None


def without_markers(
    text: pl.Series, table: Table, known: tuple[str, ...], intake: Intake
) -> pl.Series:
    """Null for what means "no label". What is left must be classes, not measurements."""
    text = _unmarked(text, table, known, intake)
    distinct = text.drop_nulls().unique()
    if _is_continuous(distinct, text.count()):
        raise InvalidInputError(
            f"Column {quote(text.name)} of {table.title} holds measurements such as "
            f"{listed(distinct.sort().head(3))}, not classes. Group them into classes, choose "
            "another label_column, or name it in ignore_columns.",
            code="invalid_label",
        )
    return text


def _unmarked(text: pl.Series, table: Table, known: tuple[str, ...], intake: Intake) -> pl.Series:
    values = [value for value in text.drop_nulls().unique().sort() if value not in known]
    if (given := intake.options.unlabelled) is not None:
        wanted = {name.casefold() for name in (*given, *roles.split_names(given))}
        return without(text, text.is_in([value for value in values if value.casefold() in wanted]))
    markers = [value for value in values if value.casefold() in NO_LABEL]
    doubtful = [value for value in values if value.casefold() in MISSING_WORDS - NO_LABEL]
    # A list's classes say nothing of how a table spells its own.
    classes = {*values, *({*known} - {POSITIVE, NEGATIVE})} - {*markers, *doubtful}
    words = TRUE_WORDS | FALSE_WORDS
    if all(_INTEGER.fullmatch(value) or value.casefold() in words for value in classes):
        markers += doubtful
    elif doubtful:
        intake.warn(
            "doubtful_label",
            f"{listed(doubtful)} in column {quote(text.name)} is read as a class. If it means "
            f"'no label', set unlabelled={doubtful[0]}.",
        )
    rest = classes - {"-1"}
    if "-1" in values and rest != {"1"} and not any(re.match(r"[-+]\d", value) for value in rest):
        markers.append("-1")
    if "-1" in markers:
        intake.warn(
            "unlabelled_marker",
            f"Read '-1' in column {quote(text.name)} of {table.title} as 'no label', for "
            f"{counted(int((text == '-1').sum()), 'node')}. Set unlabelled to choose the markers; "
            "if it is empty, every value is a class.",
        )
    if markers:
        note_on_label(f"Read {listed(markers)} as 'no label'.", intake)
    return without(text, text.is_in(markers))


def note_on_label(note: str, intake: Intake) -> None:
    """Say in the profile how the latest column of labels was read."""
    column = next(own for own in reversed(intake.columns) if own["role"] == "label")
    column["note"] = f"{column.get('note') or ''} {note}".strip()
