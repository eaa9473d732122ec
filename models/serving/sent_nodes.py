"""What a request says of its nodes: features, types and times, over those that are stored."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.features import matching
from steadygraph.graphs.features.ages import in_days
from steadygraph.graphs.features.transform import Features, FeatureTransform
from steadygraph.graphs.graph import Graph
from steadygraph.graphs.node_records import numbers_of, others_of
from steadygraph.graphs.schema import Schema
from steadygraph.graphs.values import LARGEST_NUMBER, text_of
from steadygraph.graphs.wording import listed, quote
from steadygraph.ingest.columns.converter import Converter, spellings_of
from steadygraph.ingest.columns.lists import parse_lists
from steadygraph.models.serving.request import Record
from steadygraph.models.serving.rows import Positions, Reals
from steadygraph.schemas.common import Message

_MOST_TYPES = 100
_SAMPLED = 1000


class NodeReader:
    """In its methods, `stored` holds each sent node's position in the graph, or -1."""

    def __init__(
        self, transform: FeatureTransform, schema: Schema, graph: Graph | None, reads_rows: bool
    ) -> None:
        self._transform, self._columns, self._schema = transform, transform.columns, schema
        self._graph, self._reads_rows = graph, reads_rows
        self._type_column = (graph and graph.type_column) or "type"
        named = graph.time_column if graph else next(iter(transform.clocks), None)
        self._time_column = named or "time"
        self._with_role = {"label", "split", self._time_column, *transform.clocks}
        self._with_role |= {self._type_column} if reads_rows else set()
        self._in_upload = spellings_of(schema.nodes.names)

    def features(
        self,
        records: Sequence[Record],
        stored: Positions,
        types: Sequence[str | None],
        times: Reals | None = None,
        today: float | None = None,
    ) -> Features:
        """`times` are as in `Graph.node_times`, and `today` is that of the graph that they join."""
        columns, count, width = self._columns, len(records), len(self._columns.numbers)
        numbers = np.full((count, width), np.nan, np.float32)
        cells: dict[int, dict[int, Any]] = defaultdict(dict)
        lacking, extra = np.zeros(len(columns.names), bool), []
        for row, (record, node, kind) in enumerate(zip(records, stored, types, strict=True)):
            given, unknown = np.zeros(len(columns.names), bool), []
            if node >= 0:
                numbers[row], before = self._stored(node)
                for place, cell in before.items():
                    cells[place][row] = cell
            elif kind and self._reads_rows and self._type_column in columns.positions:
                record = {self._type_column: kind} | record
            for places, value in self._fields(record, row):
                if isinstance(places, str):
                    unknown.append(places)
                    continue
                given[places] = True
                if isinstance(value, np.ndarray):
                    numbers[row, places] = value
                else:
                    cells[int(places)][row] = value
            if node >= 0:
                self._check_what_if(node, given, unknown)
            unknown = [name for name in unknown if not self._in_upload(name)]
            if node < 0:
                lacking |= self._lacking(row, kind, given, unknown)
            extra += unknown

        inputs = self._converted(numbers, cells)
        if extra:
            inputs.warnings.append(matching.extra_warning(list(dict.fromkeys(extra))))
        if lacking.any():
            names = listed(compress(columns.names, lacking))
            message = f"Some nodes lack {names}; the usual value in training was used."
            inputs.warnings.append(Message(code="missing_values", message=message))
        return self._transform.apply_inputs(inputs, times, today)

    def of_rows(self, records: Sequence[Record], times: Reals, today: float | None) -> Features:
        """Of new nodes, in which whatever a record lacks is blank."""
        numbers = np.full((len(records), len(self._columns.numbers)), np.nan, np.float32)
        cells: dict[int, dict[int, Any]] = defaultdict(dict)
        for row, record in enumerate(records):
            for places, value in self._fields(record, row):
                if isinstance(value, np.ndarray):
                    numbers[row, places] = value
                elif not isinstance(places, str):
                    cells[int(places)][row] = value
        return self._transform.apply_inputs(self._converted(numbers, cells, "row"), times, today)

    def from_neighbours(self, records: Sequence[Record], neighbours: list[list[str]]) -> Features:
        """For a model that was trained without attributes."""
        features = self._transform.apply_neighbours(neighbours)
        given = dict.fromkeys(
            name for each in records for name in each if name not in self._with_role
        )
        if unused := [name for name in given if not self._in_upload(name)]:
            features.warnings.append(matching.extra_warning(unused))
        return features

    def types(self, ids: list[str], records: list[Record], stored: Positions) -> list[str | None]:
        """The one sent, else the stored one, else the start of an id such as `users:7`."""
        sent = [text_of(record.get(self._type_column)) for record in records]
        if self._graph is None or (known := self._graph.node_types) is None:
            return sent

        def usual(name: str, node: int) -> str | None:
            if node >= 0:
                return known.at(np.array([node]))[0]
            return next((each for each in known.names if name.startswith(f"{each}:")), None)

        return [own or usual(name, node) for own, name, node in zip(sent, ids, stored, strict=True)]

    def type_warnings(self, sent: list[str | None]) -> list[Message]:
        types = self._graph.node_types if self._graph else None
        if types is None or self._columns.position(self._type_column) is not None:
            return []  # As a feature, it has had its warning.
        unseen = [name for name in dict.fromkeys(sent) if name and name not in types.names]
        message = f"No stored node has the type {listed(unseen)}, only {listed(types.names)}."
        return [Message(code="unseen_category", message=message)] if unseen else []

    def times(self, records: list[Record], stored: Positions) -> tuple[Reals | None, list[Message]]:
        known = self._graph.node_times if self._graph else None
        if (self._graph and known is None) or not (self._reads_rows or self._transform.ages):
            return None, []
        parts = (self._time_column, *self._schema.nodes.named("time_part"))
        cells = {name: [record.get(name) for record in records] for name in parts}
        cells = {name: own for name, own in cells.items() if name == parts[0] or any(own)}
        converter = Converter(self._schema, "node")
        times = converter.times(self._time_column, cells)
        if known is not None:
            times = np.where(np.isnan(times) & (stored >= 0), known[stored], times)
        return times, converter.warnings

    def _fields(self, record: Record, row: int, prefix: str = "") -> Iterator[tuple[Any, Any]]:
        """A column's position with its cell, positions with their numbers, or an unknown name."""
        columns = self._columns
        for key, value in record.items():
            name = prefix + key
            if (place := columns.position(name)) is not None:
                yield place, value
            elif name in self._with_role:
                continue
            elif isinstance(value, list | None) and (places := columns.vector(name)) is not None:
                yield from _vector(value, places, f"{quote(name)} of node {row + 1}")
            elif self._schema.nodes.kinds.get(name) == "vector" and isinstance(
                value, str | int | float
            ):
                lists = parse_lists(
                    pl.Series(name, [text_of(value) or ""])
                )  # As a CSV cell has it.
                yield from self._fields(
                    {name: [value] if lists is None else lists.to_list()[0]}, row
                )
            elif name == "features" and isinstance(value, dict) and all(map(str.isdecimal, value)):
                yield from _sparse_vector(value, len(columns.numbers), row)
            elif isinstance(value, dict):
                yield from self._fields(value, row, "" if name == "features" else f"{name}.")
            else:
                place = columns.position(self._in_upload(name) or name)
                yield name if place is None else place, value

    def _stored(self, node: int) -> tuple[NDArray[np.float32], dict[int, Any]]:
        """A stored node's numbers in the model's order, and its other cells by their position."""
        assert self._graph is not None
        attributes, positions = self._graph.attributes, self._columns.positions
        numbers = np.append(numbers_of(attributes, node), np.nan)[self._number_places]
        others = others_of(attributes, node).items()
        return numbers, {
            positions[name]: cell for name, cell in others if name in self._columns.names
        }

    @cached_property
    def _number_places(self) -> Positions:
        assert self._graph is not None
        places = {name: place for place, name in enumerate(self._graph.attributes.number_names)}
        return np.array([places.get(name, -1) for name in self._columns.numbers], np.int64)

    def _check_what_if(self, node: int, given: NDArray[np.bool_], unknown: list[str]) -> None:
        # A warning would be too quiet here: the answer would say that the change does nothing.
        if self._graph and unknown and not given.any():
            raise InvalidInputError(
                f"Node {quote(self._graph.ids[int(node)])} changes only {listed(unknown)}, which "
                f"the model was trained without. It takes {listed(self._columns.names)}.",
                code="feature_mismatch",
            )

    def _lacking(
        self, row: int, kind: str | None, given: NDArray[np.bool_], unknown: list[str]
    ) -> NDArray[np.bool_]:
        """The columns that a new node should have, and does not."""
        columns = self._columns
        given[self._blanks.get(kind or "", [])] = True
        for name in columns.embedding.columns if columns.embedding and given.any() else ():
            given[columns.vector(name)] = True
        # An unknown name beside a lacking one is most likely a misspelling of it.
        if not given.any() or (unknown and not given.all()):
            instead = (
                f", and has {listed(unknown)}, which the model does not know" if unknown else ""
            )
            raise InvalidInputError(
                f"Node {row + 1} lacks {listed(compress(columns.names, ~given))}{instead}. Use the "
                "names that the model was trained on, and null for a missing value.",
                code="feature_mismatch",
            )
        return ~given

    @cached_property
    def _blanks(self) -> dict[str, list[int]]:
        """For each type of node, the columns that only other types have."""
        if self._graph is None or (types := self._graph.node_types) is None:
            return {}
        blanks = {}
        for code, name in enumerate(types.names[:_MOST_TYPES]):
            theirs = self._graph.attributes.take(np.flatnonzero(types.codes == code)[:_SAMPLED])
            columns = [each.name for each in (*theirs.others, *theirs.texts) if not each.count()]
            if isinstance(theirs.numbers, np.ndarray):
                columns += compress(theirs.number_names, map(np.all, np.isnan(theirs.numbers).T))
            blanks[name] = [at for at in map(self._columns.position, columns) if at is not None]
        return blanks

    def _converted(
        self, numbers: NDArray[np.float32], cells: dict[int, dict[int, Any]], noun: str = "node"
    ) -> matching.Inputs:
        columns, (count, width) = self._columns, numbers.shape
        converter = Converter(self._schema, "node", noun)

        def column(place: int) -> list[Any]:
            return list(map(cells[place].get, range(count)))

        for place in [place for place in cells if place < width]:
            values = converter.numbers(columns.names[place], column(place)).values
            for row in cells[place]:
                numbers[row, place] = values[row]
        days = np.empty((count, len(columns.dates)))
        for at, name in enumerate(columns.dates):
            days[:, at] = in_days(np.trunc(converter.dates(name, column(width + at))))
        bags, absent = [], np.zeros(count)
        for place, vocabulary in enumerate(columns.texts, width + len(columns.dates)):
            lists = converter.words(vocabulary.column, vocabulary.kind, column(place))
            bag, unseen = vocabulary.encode_lists([words or () for words in lists])
            bags.append(bag)
            absent += [words is None for words in lists]
            converter.warnings += matching.unseen_notices(vocabulary, unseen)
            if columns.embedding and vocabulary.column in columns.embedding.columns:
                texts = [" ".join(words or ()) for words in lists]
                vectors = columns.embedding.encoder.encode(texts, remember=False)
                numbers[:, columns.vector(vocabulary.column)] = vectors
        return matching.Inputs(numbers, days, bags, absent, converter.warnings)


def _vector(values: list[Any] | None, places: Positions, holder: str) -> Iterator[tuple[Any, Any]]:
    """As one array if it holds only numbers, and otherwise cell by cell."""
    values = [None] * len(places) if values is None else values
    if len(values) != len(places):
        raise matching.wrong_length(len(values), len(places), holder)
    with suppress(TypeError, ValueError, OverflowError):
        vector = np.array(values, dtype=np.float64)
        if vector.ndim == 1 and not (np.abs(vector) > LARGEST_NUMBER).any():
            yield places, vector
            return
    yield from zip(places, values, strict=True)


def _sparse_vector(entries: Record, width: int, row: int) -> Iterator[tuple[Any, Any]]:
    """`entries` are those that are not zero, by their index."""
    for index in entries:
        if len(index) > 18 or int(index) >= width:
            raise InvalidInputError(
                f"Node {row + 1} has feature {quote(index)}, and the model has {width:,}, "
                "numbered from 0.",
                code="feature_mismatch",
            )
    yield np.arange(width), np.zeros(width)
    yield from _vector([*entries.values()], np.array([*map(int, entries)], np.int64), "")
