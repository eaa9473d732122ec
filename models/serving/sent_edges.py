"""A request's edges as rows, read by the schema of the model's training graph."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadygraph.config.money import debit_and_credit, is_currency
from steadygraph.config.params import required
from steadygraph.graphs.edges import Categories, EdgeRows
from steadygraph.graphs.graph import Graph
from steadygraph.graphs.money import NET_AMOUNT, currency_of, from_cells, net_amounts
from steadygraph.graphs.schema import Schema
from steadygraph.graphs.values import categories_of, id_of, text_of
from steadygraph.graphs.wording import listed, quote
from steadygraph.ingest import roles
from steadygraph.ingest.columns.amounts import signed
from steadygraph.ingest.columns.converter import Converter, spellings_of
from steadygraph.models.serving.request import Record
from steadygraph.models.serving.rows import PatchedRows, Positions, Reals
from steadygraph.models.tasks.timeline import Lookup
from steadygraph.schemas.common import Message

Fields = dict[str, list[Any]]
"""By name, a cell for each edge."""

_A_WEIGHT = "a weight of 0 or more"
_PLAUSIBLE_PERIODS = 100
"""How many times the stored period a new time may lie from its end."""


@dataclass(frozen=True)
class SentEdges:
    rows: EdgeRows
    """One for each edge. A model that reads only pairs gets only their ends."""
    weights: Reals
    """The field `weight`, with NaN where there is none."""
    detailed: NDArray[np.bool_]
    """Which edges have a type, a time or attributes."""
    adding: NDArray[np.bool_]
    """Which of those count as detailed because they say `add`."""
    warnings: list[Message]

    def over(self, links: PatchedRows) -> tuple[EdgeRows, Positions, Reals]:
        """The rows to add, the pairs whose stored rows go, and each edge's weight as a pair.

        A detailed edge is one more row, such as a payment. Another is the pair itself: a stored
        pair stays as it is, or takes the weight that was sent.
        """
        rows, detailed, weights = self.rows, self.detailed, self.weights
        ends = np.c_[rows.source, rows.target].astype(np.int64)
        sources, places = np.unique(ends[:, 0], return_inverse=True)
        theirs = links[sources]
        pairs = Lookup(theirs.owners << 32 | theirs.columns, theirs.weights.astype(np.float64))
        stored = pairs.get(places << 32 | ends[:, 1], 0)
        replacing = ~detailed & ~np.isnan(weights)
        added = detailed | (weights > 0) | (~replacing & (stored == 0))
        if rows.weights is not None:
            weights = np.where(detailed, rows.weights, weights)
        if (joins := self.adding if rows.weights is None else detailed).any():
            # Repeats are added up later, so the stored weight joins the first alone.
            first = np.unique(np.sort(ends, axis=1), axis=0, return_index=True)[1]
            weights = weights.copy()
            weights[first] += (stored * joins)[first]
        return rows.take(np.flatnonzero(added)), ends[replacing & (stored > 0)], weights


class EdgeTable:
    """Reads rows as the graph's table of edges had them. Each is one more row, as in an append."""

    def __init__(self, graph: Graph) -> None:
        self._schema = schema = Schema.of(graph)
        if graph.edge_rows is None:
            schema.note_edges(graph.edges)
        self._reader = EdgeReader(schema, graph.edges, reads_rows=True, active=True)
        named = schema.edges.named
        self.time_field = self._name_of("time") if schema.period else None
        kinds = schema.edges.kinds
        self._unused = spellings_of([name for name in kinds if kinds[name] == "ignored"])
        self._ends = {end: spellings_of([*named(end), end]) for end in ("source", "target")}
        notes = graph.provenance
        self._spaces = {
            end: notes.get("spaces", {}).get(roles.thing(self._name_of(end)))
            or notes.get("options", {}).get(f"{end}_type")
            for end in self._ends
        }

    def read(self, rows: list[Record]) -> tuple[list[Record], list[str], SentEdges]:
        """The rows in one spelling, the source and the target of each in turn, and the edges."""
        plain, ends, records = list[Record](), list[str](), [dict(row) for row in rows]
        for number, record in enumerate(records, 1):
            own = {name: record[key] for key in record if (name := self._unused(key))}
            if record.get("id") is not None:
                own["id"] = id_of(record["id"], f"The id of row {number}")
            record.pop("id", None)
            for end, find in self._ends.items():
                cell, space = record.pop(next(filter(find, record), end), None), self._spaces[end]
                name = id_of(cell, f"The {end} of row {number}")
                ends.append(f"{space}:{name.removeprefix(f'{space}:')}" if space else name)
                own[self._name_of(end)] = ends[-1]
            plain.append(own)
        edges = self._reader.read(records, np.zeros((len(rows), 2), np.int64), 0)
        for name, cells in self._columns(edges.rows).items():
            for own, cell in zip(plain, cells, strict=True):
                if text_of(cell):
                    own[name] = cell
        weights, detailed = np.full(len(rows), np.nan), np.ones(len(rows), bool)
        return plain, ends, replace(edges, weights=weights, detailed=detailed)

    def _name_of(self, role: str) -> str:
        return next(iter(self._schema.edges.named(role)), role)

    def _columns(self, rows: EdgeRows) -> Fields:
        """As JSON values that an append reads as these rows."""
        every, numbers = np.arange(len(rows)), dict(rows.numbers)
        amount, marks = rows.amount_column, self._schema.edges.named("sign")
        if amount in numbers and marks:  # Those columns will give debits their sign again.
            ones = replace(rows, numbers={amount: np.ones(len(rows))})
            numbers[amount] = numbers[amount] * signed(ones, amount, marks)[0].numbers[amount]
        columns: Fields = {name: values.tolist() for name, values in numbers.items()}
        coded = rows.categories | {self._name_of("type"): required(rows.types)}
        columns |= {name: own.at(every) for name, own in coded.items()}
        if self.time_field:
            columns[self.time_field] = [
                datetime.fromtimestamp(at, UTC).isoformat()
                if self._schema.dated and at == at
                else at
                for at in required(rows.times).tolist()
            ]
        return columns


class EdgeReader:
    """`stored` are the training graph's rows, if they are at hand and the model reads rows.

    A model of an earlier release has no schema without them, and then values tell their own kind.
    """

    def __init__(
        self, schema: Schema, stored: EdgeRows | None, reads_rows: bool, active: bool
    ) -> None:
        self._schema, self._side = schema, schema.edges
        self._reads_rows, self._active = reads_rows, active
        self._blind = stored is None and schema.edges == Schema().edges
        self._directed = stored is None or stored.directed
        self._seen = {} if stored is None else stored.categories | {"type": stored.types}
        self._kinds = {name: kind for name, kind in self._side.kinds.items() if kind != "ignored"}
        self._find = spellings_of(self._side.names)
        self._weight, self._amount, self._currency = (
            next(iter(self._side.named(role)), None) for role in ("weight", "amount", "currency")
        )
        self._is_net = self._amount == NET_AMOUNT and all(debit_and_credit(self._kinds))

    def read(self, records: list[Record], ends: Positions, node_count: int) -> SentEdges:
        fields, converter = self._fields(records), Converter(self._schema, "edge")
        weights = np.full(len(records), np.nan)
        # A signed `weight` is an attribute like any other.
        is_attribute = self._active and "weight" in self._kinds and self._weight != "weight"
        if "weight" in fields and not is_attribute:
            weights = _weights(fields.pop("weight"), converter)
        adding = np.zeros(len(records), bool)
        if "add" in fields and not self._find("add"):
            adding |= [cell is True for cell in fields.pop("add")]
        detailed = adding.copy()
        for cells in fields.values():
            detailed |= [cell is not None for cell in cells]
        source, target = ends.T.astype(np.int32, order="C")
        rows = EdgeRows(node_count, source, target, self._directed)
        sent = list(fields)
        if self._reads_rows:
            rows = self._with_fields(rows, fields, weights, converter)
        if self._active and not self._blind:
            converter.warnings += self._doubts(rows, fields)
        elif sent and not self._active:
            converter.warnings.append(_unused(sent, ["weight"]))
        return SentEdges(rows, weights, detailed, adding, converter.warnings)

    def _fields(self, records: list[Record]) -> Fields:
        """Under the schema's names, where it has any."""
        fields: Fields = {}
        names = {key: self._name_of(key) for key in {key for record in records for key in record}}
        for row, record in enumerate(records):
            for key, cell in record.items():
                if cell is not None:
                    name = key if names[key] in record else names[key]
                    if name not in fields:
                        fields[name] = [None] * len(records)
                    fields[name][row] = cell
        return fields

    def _name_of(self, key: str) -> str:
        if key in ("type", "time", "weight"):
            return key
        return self._find(key) or (is_currency(key) and self._currency) or key

    def _take_role(
        self, fields: Fields, role: str, usual: Iterable[str]
    ) -> Iterator[tuple[str, list[Any]]]:
        """The fields that give the type or the time: by that word, by the upload's name for it, or
        by a usual name. Beside the upload's name, the word keeps what it meant in the upload."""
        own = [name for name in self._side.named(role) if name in fields]
        word = [] if own and role not in own and role in self._side.names else [role]
        guesses = [name for name in usual if name not in self._kinds and not self._find(name)]
        for name in dict.fromkeys([*word, *own, *guesses]):
            if name in fields:
                yield name, fields.pop(name)

    def _with_fields(
        self, rows: EdgeRows, fields: Fields, weights: Reals, converter: Converter
    ) -> EdgeRows:
        """Takes the fields that it reads out of `fields`."""
        count = len(rows)
        types, times = [None] * count, np.full(count, np.nan)
        usual = [name for name in fields if roles.key(name) in roles.EDGE_TYPE]
        for _, cells in self._take_role(fields, "type", usual):
            types = _filled(types, cells)
        usual = [
            name for name in fields if roles.key(name) in roles.TIME or roles.is_time_like(name)
        ]
        for name, cells in self._take_role(fields, "time", usual):
            open_cells = [
                cell if time != time else None for cell, time in zip(cells, times, strict=True)
            ]
            times = np.fmin(times, converter.times(name, fields | {name: open_cells}))

        numbers: dict[str, Reals] = {}
        texts: Fields = {}
        for name in [name for name in fields if name in self._kinds or self._blind]:
            cells = fields.pop(name)
            has_text = self._blind and any(isinstance(cell, str) for cell in cells)
            if has_text or self._kinds.get(name) == "category":
                texts[name] = _filled(cells, texts.get(name))
                continue
            read = converter.numbers(name, cells)
            numbers[name] = read.values
            unit = self._currency if name == self._amount else from_cells(name)
            if read.currencies is not None and unit and unit in self._kinds:
                texts[unit] = _filled(texts.get(unit, [None] * count), read.currencies.to_list())
        if self._currency and self._currency in texts:
            units, known = map(text_of, texts[self._currency]), self._schema.currencies
            texts[self._currency] = [
                own if own in (None, *known) else currency_of(own or "") for own in units
            ]
        if self._is_net and (net := net_amounts(numbers)) is not None:
            numbers[NET_AMOUNT] = _or_else(numbers.get(NET_AMOUNT), net)
        weight = "weight" if self._blind and not np.isnan(weights).all() else self._weight
        if weight:
            if weight in numbers and (negative := numbers[weight] < 0).any():
                cells = numbers[weight].tolist()
                raise converter.refusal(weight, cells, _A_WEIGHT, "invalid_weight")(
                    int(negative.argmax())
                )
            numbers[weight] = _or_else(weights, numbers.get(weight, weights))
        rows = replace(
            rows,
            types=categories_of(types),
            times=times,
            numbers=numbers,
            categories={name: categories_of(cells) for name, cells in texts.items()},
            weight_column=weight,
            amount_column=self._amount,
            currency_column=self._currency,
        )
        if self._amount and self._amount in numbers and self._side.named("sign"):
            rows = signed(rows, self._amount, self._side.named("sign"))[0]
        return rows

    def _doubts(self, rows: EdgeRows, unread: Iterable[str]) -> Iterator[Message]:
        period, seen = self._schema.period, self._seen
        types, times = required(rows.types), required(rows.times)
        unused = [name for name in unread if not self._find(name)]
        if types.names and "type" in seen and seen["type"] is None:
            unused.append("type")
        if period is None and not np.isnan(times).all():
            unused.append("time")
        if unused:
            usable = [role for role, has in (("type", seen.get("type")), ("time", period)) if has]
            yield _unused(unused, [*usable, *self._kinds])
        columns: dict[str, Categories] = rows.categories | {"type": types}
        for name, sent in columns.items():
            if (known := seen.get(name)) and (
                new := [n for n in sent.names if n not in known.names]
            ):
                message = (
                    f"No stored edge has the {name} {listed(new)}, only {listed(known.names)}."
                )
                yield Message(code="unseen_category", message=message)
        if self._schema.currencies[1:] and self._amount in rows.numbers:
            units = rows.categories.get(self._currency or "")
            if units is None or (units.codes[~np.isnan(rows.numbers[self._amount])] < 0).any():
                message = (
                    f"The stored amounts are in several currencies, so one without "
                    f"{quote(self._currency)} cannot be compared with them."
                )
                yield Message(code="missing_values", message=message)
        if period is not None:
            reach = _PLAUSIBLE_PERIODS * (period[1] - period[0] or np.inf)
            if (far := np.abs(times - period[1]) > reach).any():
                message = (
                    f"The time of edge {far.argmax() + 1} lies far from all stored ones. Is its "
                    "unit theirs?"
                )
                yield Message(code="other_time_unit", message=message)


def _weights(cells: list[Any], converter: Converter) -> Reals:
    weights = converter.numbers("weight", cells, "invalid_weight").values
    for row, cell in enumerate(cells):
        if cell is not None and not weights[row] >= 0:
            raise converter.refusal("weight", cells, _A_WEIGHT, "invalid_weight")(row)
    return weights


def _filled(cells: list[Any], others: list[Any] | None) -> list[Any]:
    return [
        other if cell is None else cell for cell, other in zip(cells, others or cells, strict=True)
    ]


def _or_else(values: Reals | None, others: Reals) -> Reals:
    return others if values is None else np.where(np.isnan(values), others, values)


def _unused(unused: list[str], usable: Iterable[str]) -> Message:
    takes = listed(["source", "target", *usable], 12)
    message = f"Not used, as this model reads only an edge's {takes}: {listed(unused)}."
    return Message(code="extra_columns", message=message)
