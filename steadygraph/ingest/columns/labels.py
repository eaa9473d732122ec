"""Finding the label column, and turning it into classes."""

import re
import unicodedata
from collections.abc import Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.cells import are_integers, clean, is_plain, without, without_point
from steadygraph.graphs.graph import UNLABELLED
from steadygraph.graphs.values import FALSE_WORDS, MISSING_WORDS, TRUE_WORDS
from steadygraph.graphs.wording import counted, listed, quote
from steadygraph.ingest import roles
from steadygraph.ingest.columns.choices import Choices, find_column
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.table import Table

Labels = tuple[NDArray[np.int32], tuple[str, ...]]

NO_LABEL = {"nan", "null", "n/a", "<na>", "#n/a", "\\n", "?", "unknown", "unlabelled", "unlabeled"}
"""Other words for "missing", such as "NA" and "none", can be classes among other text."""
_INTEGER = re.compile(r"-?\d{1,18}")
_FRACTION = r"^-?\d*[.,]\d+([eE][-+]?\d+)?$"
_FEWEST_FOR_A_COPY = 20
_COPY_TOLERANCE = 0.05
"""Labels get corrected after a copy of them was made."""
_FEWEST_TO_REPEAT = 4
"""Among this many labels, classes would be expected to show one value twice."""


def read_labels(tables: list[Table], ids: pl.Series, choices: Choices, intake: Intake) -> Labels:
    found = _find(tables, ids, choices, intake)
    if found is None:
        return np.full(len(ids), UNLABELLED, np.int32), ()
    table, text = found
    choices.take(table, text.name, "label")
    text = _without_markers(text, table, intake)
    distinct = text.drop_nulls().unique()
    if _is_continuous(distinct, text.count()):
        raise InvalidInputError(
            f"Column {quote(text.name)} of {table.title} holds measurements such as "
            f"{listed(distinct.sort().head(3))}, not classes. Group them into classes, choose "
            "another label_column, or name it in ignore_columns.",
            code="invalid_label",
        )
    intake.check("classes", len(distinct), f"Label column {quote(text.name)}")
    names = distinct.to_list()
    classes = (
        sorted(sorted(names), key=int) if all(map(_INTEGER.fullmatch, names)) else sorted(names)
    )
    _warn_similar(classes, intake)
    _find_copies(text, tables, choices, intake)
    codes = text.cast(pl.Enum(classes)).to_physical().cast(pl.Int32).fill_null(UNLABELLED)
    return codes.to_numpy(writable=True), tuple(classes)


def _find(
    tables: list[Table], ids: pl.Series, choices: Choices, intake: Intake
) -> tuple[Table, pl.Series] | None:
    if intake.options.label_column is not None:
        table, name = find_column(tables, intake.options.label_column, "label_column")
        return table, _label_text(table, name)
    for table, name in _candidates(tables, choices):
        sure = name == table.declared.get("classes")
        weak = roles.key(name) not in roles.LABEL and not sure
        if weak and not is_plain(table.frame[name]):
            continue
        text = _label_text(table, name)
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


def _label_text(table: Table, name: str) -> pl.Series:
    column = table.frame[name]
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


def _without_markers(text: pl.Series, table: Table, intake: Intake) -> pl.Series:
    values = text.drop_nulls().unique().sort().to_list()
    if (given := intake.options.unlabelled) is not None:
        wanted = {name.casefold() for name in (*given, *roles.split_names(given))}
        return without(text, text.is_in([value for value in values if value.casefold() in wanted]))
    markers = [value for value in values if value.casefold() in NO_LABEL]
    doubtful = [value for value in values if value.casefold() in MISSING_WORDS - NO_LABEL]
    classes = set(values) - {*markers, *doubtful}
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
    if "-1" in classes and rest != {"1"} and not any(re.match(r"-\d", value) for value in rest):
        markers.append("-1")
    if not markers:
        return text
    marked = text.is_in(markers)
    intake.warn(
        "unlabelled_marker",
        f"Read {listed(markers)} in column {quote(text.name)} of {table.title} as 'no label', for "
        f"{counted(int(marked.sum()), 'node')}. Set unlabelled to choose the markers; if it is "
        "empty, every value is a class.",
    )
    return without(text, marked)


def _warn_similar(classes: list[str], intake: Intake) -> None:
    spellings: dict[str, list[str]] = {}
    for name in classes:
        plain = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
        spellings.setdefault(" ".join(plain.split()), []).append(name)
    for names in spellings.values():
        if len(names) > 1:
            message = f"{listed(names)} are separate classes. If they are one, spell them alike."
            intake.warn("similar_labels", message)


def _find_copies(text: pl.Series, tables: list[Table], choices: Choices, intake: Intake) -> None:
    """A feature that spells out the label would make every metric look perfect."""
    rows = text.is_not_null().arg_true()
    classes = text.drop_nulls().n_unique()
    if len(rows) < max(_FEWEST_FOR_A_COPY, 4 * classes) or classes < 2:
        return
    labelled = pl.DataFrame({"row": rows, "label": text.gather(rows)})
    few = labelled.filter(pl.int_range(pl.len()).over("label") < 50)["row"]
    for table in tables:
        for column in table.frame.get_columns()[:500]:
            if not choices.is_free(table, column.name) or not is_plain(column):
                continue
            if not _gives_away(text.gather(few), column.gather(few), 4 * _COPY_TOLERANCE):
                continue
            labels, values = labelled["label"], column.gather(rows)
            if clean(values).ne_missing(labels).sum() <= _COPY_TOLERANCE * _minority(labels):
                choices.leave_out(table, column.name, "it is a copy of the label, or nearly")
            elif _gives_away(labels, values, _COPY_TOLERANCE):
                intake.warn(
                    "label_leak",
                    f"Column {quote(column.name)} has one value for each class, so it gives the "
                    "label away. If it is derived from the label, name it in ignore_columns.",
                )


def _gives_away(labels: pl.Series, values: pl.Series, tolerance: float) -> bool:
    """Whether a value for each class, and perhaps one for gaps, tells nearly every label."""
    if not 0 <= values.n_unique() - labels.n_unique() <= 1:
        return False
    pairs = pl.DataFrame({"label": labels, "value": values}).group_by("value", "label").len()
    told = pairs.group_by("value").agg(pl.col("len").max())["len"].sum()
    return len(labels) - told <= tolerance * _minority(labels)


def _minority(labels: pl.Series) -> int:
    """How many labels a constant guess gets wrong. Any rare flag agrees with rare labels."""
    return len(labels) - int(labels.unique_counts().to_numpy().max())
