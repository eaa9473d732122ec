"""A few JSON nodes as model input, equal to what a stored graph of them would give."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.features import matching
from steadygraph.graphs.features.matching import Columns, Inputs
from steadygraph.graphs.graph import Attributes
from steadygraph.graphs.values import LARGEST_NUMBER, date_of, number_of, text_of
from steadygraph.graphs.wording import listed, quote
from steadygraph.schemas.common import Message

Record = Mapping[str, Any]

_MAYBE_THOUSANDS = re.compile(r"\s*[-+]?[1-9]\d{0,2}\.\d{3}\s*")


def record_of(attributes: Attributes, node: int) -> dict[str, Any]:
    """A stored node as a record. Other records can be laid over it with `|`."""
    numbers = attributes.numbers
    if isinstance(numbers, np.ndarray):
        row = numbers[node]
    else:
        row = np.zeros(numbers.shape[1], np.float32)
        span = slice(numbers.indptr[node], numbers.indptr[node + 1])
        row[numbers.indices[span]] = numbers.data[span]
    record: dict[str, Any] = dict(zip(attributes.number_names, row.tolist(), strict=True))
    for column in (*attributes.filled_others, *attributes.texts):
        value = column.slice(node, 1).to_list()[0]
        record[column.name] = value.isoformat() if hasattr(value, "isoformat") else value
    return record


def match_records(columns: Columns, records: Sequence[Record]) -> Inputs:
    """Later keys of a record override earlier ones, a whole `features` list included."""
    reader = _Reader(columns, len(records))
    for row, record in enumerate(records):
        reader.read(row, record)
    reader.embed()
    texts, warnings = [], []
    for vocabulary, lists in zip(columns.texts, reader.texts, strict=True):
        matrix, unseen = vocabulary.encode_lists([values or () for values in lists])
        texts.append(matrix)
        warnings += matching.unseen_notices(vocabulary, unseen)
    if reader.extra:
        warnings.append(matching.extra_warning(list(reader.extra)))
    if reader.ambiguous:
        message = (
            f"In {listed(reader.ambiguous)}, the point in text such as '1.234' was read as a "
            "decimal point, not as a mark of thousands. Send JSON numbers to leave no doubt."
        )
        warnings.append(Message(code="ambiguous_number", message=message))
    if not reader.given.all():
        lacking = (columns.names[place] for place in np.flatnonzero(~reader.given.all(axis=0)))
        message = f"Some nodes lack {listed(lacking)}; the usual value in training was used."
        warnings.append(Message(code="missing_values", message=message))
    absent = [sum(lists[row] is None for lists in reader.texts) for row in range(len(records))]
    return Inputs(reader.numbers, reader.days, texts, np.array(absent, dtype=float), warnings)


def names_a_column(columns: Columns, record: Record) -> bool:
    """Whether any field of the record, at any depth, is one that the model reads."""
    reader = _Reader(columns, 1)
    reader.read_fields(0, record, "", [])
    return bool(reader.given.any())


class _Reader:
    def __init__(self, columns: Columns, count: int) -> None:
        self.columns = columns
        self.numbers = np.full((count, len(columns.numbers)), np.nan, np.float32)
        self.days = np.full((count, len(columns.dates)), np.nan)
        self.texts: list[list[list[str] | None]] = [[None] * count for _ in columns.texts]
        self.given = np.zeros((count, len(columns.names)), dtype=bool)
        self.extra: dict[str, None] = {}
        self.ambiguous: dict[str, None] = {}
        self.embedded = columns.embedding.columns if columns.embedding else ()

    def embed(self) -> None:
        """Fill the numbers that are made from prose."""
        for vocabulary, lists in zip(self.columns.texts, self.texts, strict=True):
            if self.columns.embedding and vocabulary.column in self.embedded:
                texts = [" ".join(parts or ()) for parts in lists]
                vectors = self.columns.embedding.encoder.encode(texts, remember=False)
                self.numbers[:, self.columns.vector(vocabulary.column)] = vectors

    def read(self, row: int, record: Record) -> None:
        unknown: list[str] = []
        self.read_fields(row, record, "", unknown)
        self.extra |= dict.fromkeys(unknown)
        given = self.given[row]
        if given.any():
            for name in self.embedded:
                given[self.columns.vector(name)] = True
        # An unknown name beside a lacking one is most likely a misspelling of it.
        if not given.any() or (unknown and not given.all()):
            lacking = listed(self.columns.names[place] for place in np.flatnonzero(~given))
            instead = f", and has {listed(unknown)}, which the model does not know" * bool(unknown)
            raise InvalidInputError(
                f"Node {row + 1} lacks {lacking}{instead}. Use the names that the model was "
                "trained on, and null for a missing value.",
                code="feature_mismatch",
            )

    def read_fields(self, row: int, record: Record, prefix: str, unknown: list[str]) -> None:
        for key, value in record.items():
            name = prefix + key
            if (place := self.columns.position(name)) is not None:
                self._read_value(row, place, value)
            elif (
                isinstance(value, list | None) and (places := self.columns.vector(name)) is not None
            ):
                self._read_vector(row, name, places, value)
            elif name == "features" and isinstance(value, dict) and all(map(str.isdecimal, value)):
                self._read_entries(row, value)
            elif isinstance(value, dict):
                self.read_fields(row, value, "" if name == "features" else f"{name}.", unknown)
            else:
                unknown.append(name)

    def _read_vector(
        self, row: int, name: str, places: NDArray[np.intp], values: list[Any] | None
    ) -> None:
        self.given[row, places] = True
        if values is None:
            self.numbers[row, places] = np.nan
            return
        if len(values) != len(places):
            raise matching.wrong_length(
                len(values), len(places), f"{quote(name)} of node {row + 1}"
            )
        try:
            vector = np.array(values, dtype=np.float64)
            if vector.ndim == 1 and not (np.abs(vector) > LARGEST_NUMBER).any():
                self.numbers[row, places] = vector
                return
        except (TypeError, ValueError, OverflowError):
            pass
        for place, value in zip(places, values, strict=True):
            self._read_value(row, place, value)

    def _read_entries(self, row: int, entries: dict[str, Any]) -> None:
        """A sparse vector: the entries that are not zero, by their index."""
        width = self.numbers.shape[1]
        self.numbers[row], self.given[row, :width] = 0, True
        for index, value in entries.items():
            if len(index) > 18 or int(index) >= width:
                raise InvalidInputError(
                    f"Node {row + 1} has feature {quote(index)}, and the model has {width:,}, "
                    "numbered from 0.",
                    code="feature_mismatch",
                )
            self._read_value(row, int(index), value)

    def _read_value(self, row: int, place: int, value: Any) -> None:
        self.given[row, place] = True
        date_place = place - self.numbers.shape[1]
        text_place = date_place - self.days.shape[1]
        try:
            if date_place < 0:
                self.numbers[row, place] = number_of(value)
                if isinstance(value, str) and _MAYBE_THOUSANDS.fullmatch(value):
                    self.ambiguous[self.columns.names[place]] = None
            elif text_place < 0:
                self.days[row, date_place] = matching.days_of(date_of(value))
            else:
                self.texts[text_place][row] = _words(value, self.columns.texts[text_place].kind)
        except (ValueError, OverflowError) as error:
            expected = "a finite number" if date_place < 0 else "a date such as 2026-01-31"
            raise InvalidInputError(
                f"{quote(self.columns.names[place])} of node {row + 1} is {quote(value)}, where "
                f"the model expects {expected if text_place < 0 else 'plain text'} or null.",
                code="feature_mismatch",
            ) from error


def _words(value: Any, kind: str) -> list[str] | None:
    if isinstance(value, dict) or (isinstance(value, list) and kind == "category"):
        raise ValueError("not a category")
    if isinstance(value, list):
        return [text for text in map(text_of, value) if text is not None]
    text = text_of(value)
    return None if text is None else [text]
