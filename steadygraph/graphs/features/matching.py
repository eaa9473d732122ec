"""Finding a model's columns in new data, which may have others, or type them differently."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.cells import as_text, parse_booleans, without_missing_words
from steadygraph.graphs.features.embedding import Embedding
from steadygraph.graphs.features.prose import Prose
from steadygraph.graphs.features.vocabulary import Vocabulary
from steadygraph.graphs.graph import Attributes, Graph, Matrix, vector_names
from steadygraph.graphs.values import FALSE_WORDS, TRUE_WORDS
from steadygraph.graphs.wording import counted, listed, quote
from steadygraph.schemas.common import Message

DAY_ZERO = datetime(2020, 1, 1)
"""Dates become days from here."""


@dataclass(frozen=True)
class Columns:
    """The columns that a model was trained on."""

    numbers: tuple[str, ...]
    dates: tuple[str, ...]
    texts: tuple[Vocabulary, ...]
    embedding: Embedding | None = None
    idle: frozenset[str] = frozenset()
    """Columns that the training graph had. New data may have those that the model leaves out."""

    @cached_property
    def names(self) -> tuple[str, ...]:
        return (*self.numbers, *self.dates, *(text.column for text in self.texts))

    @cached_property
    def positions(self) -> dict[str, int]:
        """By exact name, or failing that in any case."""
        exact = {name: position for position, name in enumerate(self.names)}
        return {name.casefold(): position for name, position in exact.items()} | exact

    def position(self, name: str) -> int | None:
        return self.positions.get(name, self.positions.get(name.casefold()))

    def vector(self, name: str) -> NDArray[np.intp] | None:
        """The numbers that a list of this name fills. `features` fills them all, by position."""
        return self._vectors.get(name.casefold())

    @cached_property
    def _vectors(self) -> dict[str, NDArray[np.intp]]:
        groups: dict[str, list[int]] = {}
        for position, name in enumerate(self.numbers):
            if name.endswith("]"):
                groups.setdefault(name.rpartition("[")[0].casefold(), []).append(position)
        groups.setdefault("features", list(range(len(self.numbers))))
        return {name: np.array(places, dtype=np.intp) for name, places in groups.items()}

    @cached_property
    def unnamed(self) -> bool:
        return is_unnamed(self.numbers)


@dataclass(frozen=True)
class Inputs:
    """New data in the order of `Columns`."""

    numbers: Matrix
    days: NDArray[np.floating]
    texts: list[sparse.csr_array]
    absent: NDArray[np.float64]
    """Each node's number of text columns without a value."""
    warnings: list[Message]


def is_unnamed(names: tuple[str, ...]) -> bool:
    return bool(names) and names == vector_names("features", len(names))


def day_columns(dates: Sequence[pl.Series], height: int) -> NDArray[np.float64]:
    days = np.empty((height, len(dates)))
    for position, column in enumerate(dates):
        days[:, position] = ((column - DAY_ZERO).dt.total_seconds() / 86_400).to_numpy()
    return days


def match_graph(columns: Columns, graph: Graph) -> Inputs:
    # A few short texts may have been read as categories, or many categories as prose.
    others = pl.DataFrame([*graph.attributes.others, *graph.attributes.texts])
    attributes = replace(graph.attributes, others=others)
    warnings: list[Message] = []
    given = attributes.number_names
    if given != columns.numbers and given and (columns.unnamed or is_unnamed(given)):
        given = _match_by_position(columns, given, warnings)
    found = _find(columns, given, attributes, graph.time_column, warnings)
    number_count, date_count = len(columns.numbers), len(columns.dates)
    numbers = _numbers(columns.numbers, found[:number_count], attributes)
    rest = [_column(attributes, place) for place in found[number_count:]]
    dates = list(map(_as_dates, columns.dates, rest))
    texts, absent = [], np.zeros(graph.node_count)
    for vocabulary, column in zip(columns.texts, rest[date_count:], strict=True):
        matrix, unseen = vocabulary.encode_column(_as_text(vocabulary, column, warnings))
        texts.append(matrix)
        absent += column.is_null().to_numpy()
        warnings += unseen_notices(vocabulary, unseen)
    return Inputs(numbers, day_columns(dates, graph.node_count), texts, absent, warnings)


def unseen_notices(vocabulary: Vocabulary, unseen: list[str]) -> list[Message]:
    # A model with an "(other)" feature was trained on rare values, and a new one is just another.
    if not unseen or vocabulary.has_other:
        return []
    message = (
        f"The model has no feature for {listed(unseen)} in column {quote(vocabulary.column)}: "
        "such values match none of its known values."
    )
    return [Message(code="unseen_category", message=message)]


def extra_warning(names: Sequence[str]) -> Message:
    return Message(
        code="extra_columns",
        message=f"Not used, as the model was trained without: {listed(names)}.",
    )


def wrong_length(given: int, expected: int, holder: str) -> InvalidInputError:
    return InvalidInputError(
        f"{holder} has {counted(given, 'feature')}, and the model was trained on {expected:,}. "
        "Send the same features, in the same order. An upload with features by index needs the "
        "last index on some node, if only with the value 0.",
        code="feature_mismatch",
    )


def structure_warnings(columns: Columns, graph: Graph) -> list[Message]:
    others = (column.name for column in graph.attributes.filled_others)
    idle = (graph.time_column, *columns.idle)
    names = [name for name in (*graph.attributes.number_names, *others) if name not in idle]
    return [extra_warning(names)] if names else []


def landmark_warnings(landmarks: Vocabulary, graph: Graph) -> list[Message]:
    shared = int(graph.ids.is_in(landmarks.values).sum())
    if shared < min(len(landmarks.values), graph.node_count) / 2:
        message = (
            "The model was trained without features, so it knows a node by the ids of its "
            f"neighbours. Only {shared:,} of the {len(landmarks.values):,} ids that it knows are "
            "in this graph, so its predictions rest on little more than degrees."
        )
        return [Message(code="unfamiliar_graph", message=message)]
    return []


def _match_by_position(
    columns: Columns, given: tuple[str, ...], warnings: list[Message]
) -> tuple[str, ...]:
    """A plain vector has no names to match, so only its length can be checked."""
    if set(columns.numbers) < set(given) and not is_unnamed(given):
        return given
    if len(given) != len(columns.numbers):
        raise wrong_length(len(given), len(columns.numbers), "The graph")
    message = (
        f"Features were matched by position, as one side has no names: {listed(given, 3)} "
        f"stand for {listed(columns.numbers, 3)}."
    )
    warnings.append(Message(code="matched_by_position", message=message))
    return columns.numbers


def _numbers(names: tuple[str, ...], places: list[int], attributes: Attributes) -> Matrix:
    numbers, count = attributes.numbers, len(attributes.number_names)
    if places == list(range(count)):
        return numbers
    order = np.array(places, dtype=np.intp)
    if len(texts := np.flatnonzero(order >= count)):
        flags = np.column_stack(
            [_as_flags(names[at], _column(attributes, places[at])) for at in texts]
        )
        dense = isinstance(numbers, np.ndarray)
        numbers = np.c_[numbers, flags] if dense else sparse.hstack([numbers, flags], format="csr")
        order[texts] = count + np.arange(len(texts))
    chosen = numbers[:, order]
    return chosen if isinstance(chosen, np.ndarray) else chosen.sorted_indices()


def _as_flags(name: str, column: pl.Series) -> NDArray[np.float32]:
    """An upload takes a column with no values, or with "N" alone, for text."""
    if not column.count():
        return np.full(len(column), np.nan, np.float32)
    if column.dtype == pl.String:
        text = without_missing_words(column)
        if (flags := parse_booleans(text)).count() == text.count():
            return flags.cast(pl.Float32).to_numpy()
    raise _other_kind(name, "numbers", column)


def _find(
    columns: Columns,
    number_names: tuple[str, ...],
    attributes: Attributes,
    time_column: str | None,
    warnings: list[Message],
) -> list[int]:
    """For each of the model's columns, its place among the numbers and then the others."""
    given = (*number_names, *attributes.others.columns)
    if given == columns.names:
        return list(range(len(given)))
    exact = {name: place for place, name in enumerate(given)}
    folded = {name.casefold(): place for name, place in exact.items()}
    found = [exact.get(name, folded.get(name.casefold(), -1)) for name in columns.names]
    used = set(found)
    idle = {column.name for column in attributes.others if not column.count()}
    idle |= {time_column or "", *columns.idle}
    extra = [name for place, name in enumerate(given) if place not in used and name not in idle]
    if lacking := [name for name, place in zip(columns.names, found, strict=True) if place < 0]:
        instead = f" It has {listed(extra)}, which the model does not know." if extra else ""
        raise InvalidInputError(
            f"The graph lacks features that the model was trained on: {listed(lacking)}.{instead} "
            "Upload it with those columns; if the upload left one out, name it in "
            "feature_columns.",
            code="feature_mismatch",
        )
    if extra:
        warnings.append(extra_warning(extra))
    return found


def _column(attributes: Attributes, place: int) -> pl.Series:
    count = len(attributes.number_names)
    if place >= count:
        return attributes.others.to_series(place - count)
    values = attributes.numbers[:, [place]]
    dense = values if isinstance(values, np.ndarray) else values.toarray()
    return pl.Series(attributes.number_names[place], dense.ravel(), nan_to_null=True)


def _as_dates(name: str, column: pl.Series) -> pl.Series:
    if column.dtype != pl.Datetime and column.count():
        raise _other_kind(name, "dates", column)
    return (
        column.cast(pl.Datetime("us"))
        if column.count()
        else pl.Series([None] * len(column), dtype=pl.Datetime("us"))
    )


def _as_text(vocabulary: Vocabulary, column: pl.Series, warnings: list[Message]) -> pl.Series:
    if not column.count():
        message = (
            f"Column {quote(column.name)} has no values here. If a word such as 'NA' is one of its "
            f"categories, upload the graph again with categorical_columns={column.name}."
        )
        warnings.append(Message(code="missing_values", message=message))
    if isinstance(vocabulary, Prose):
        return column.list.join(" ") if column.dtype == pl.List else as_text(column)
    if column.dtype == pl.String or (column.dtype == pl.List and vocabulary.kind == "tags"):
        return column
    if column.dtype.is_float():
        # Codes such as 1, 2, "2b" look like numbers in a file that happens to lack "2b".
        text = column.cast(pl.String).str.strip_suffix(".0")
        text = text.replace(_boolean_spellings(vocabulary))
        if text.drop_nulls().is_in(vocabulary.values).all():
            return text
    raise _other_kind(vocabulary.column, "categories", column)


def _boolean_spellings(vocabulary: Vocabulary) -> dict[str, str]:
    """Categories such as yes, no and pending look like booleans in a file that lacks the last."""
    spellings = {}
    for digit, words in (("1", TRUE_WORDS), ("0", FALSE_WORDS)):
        found = [value for value in vocabulary.values if value.casefold() in words]
        if len(found) == 1 and digit not in vocabulary.values:
            spellings[digit] = found[0]
    return spellings


def _other_kind(name: str, expected: str, column: pl.Series) -> InvalidInputError:
    advice = f" with categorical_columns={name}" if expected == "categories" else " corrected"
    return InvalidInputError(
        f"Column {quote(name)} held {expected} in training, but here it holds values such as "
        f"{listed(column.drop_nulls().head(3).to_list())}. Upload the graph again{advice}.",
        code="feature_mismatch",
    )
