"""The role and type of each column of a graph's files, inferred once and stored with the graph.

Appends and online requests are read by it, so that a cell means there what it meant in the upload.
"""

from collections.abc import Iterable
from typing import Literal, Self

import polars as pl
from pydantic import BaseModel, FiniteFloat, ValidationError

from steadygraph.graphs.edges import EdgeRows
from steadygraph.graphs.graph import Attributes, Graph
from steadygraph.graphs.money import amount_of, unit_of
from steadygraph.graphs.soundness import damaged
from steadygraph.graphs.times import unix_unit

Kind = Literal["number", "boolean", "vector", "category", "date", "tags", "text", "ignored"]
Reading = tuple[str, str, str]
"""A column's side (`nodes` or `edges`), its name and its role."""

_KINDS: dict[type, Kind] = {pl.String: "category", pl.Datetime: "date", pl.List: "tags"}


class Habits(BaseModel):
    """How a column's cells are written, where a single cell cannot tell."""

    decimal: Literal["point", "comma"] | None = None
    day_first: bool | None = None
    currency: str | None = None
    """That of a column that may hold only one, such as a node's balance."""


class Side(BaseModel):
    """The columns of the nodes, or those of the edges."""

    roles: dict[str, list[str]] = {}
    """The names under which each role has come, such as `source`. Attributes have no role."""
    kinds: dict[str, Kind] = {}
    habits: dict[str, Habits] = {}

    @property
    def names(self) -> list[str]:
        """Of all the columns that the files had, used or not."""
        return [*self.kinds, *(name for names in self.roles.values() for name in names)]

    def named(self, role: str) -> list[str]:
        return self.roles.get(role, [])

    def note_role(self, role: str, name: str | None) -> None:
        if name is not None and name not in self.named(role):
            self.roles[role] = [*self.named(role), name]

    def note_habits(self, name: str, habits: Habits) -> None:
        """A habit that is known stays, so that one odd file does not change later readings."""
        known = self.habits.get(name, Habits()).model_dump(exclude_none=True)
        self.habits[name] = habits.model_copy(update=known)


class EventColumns(BaseModel):
    """What the columns of a table of events stand for. Each row is a node of the type `noun`."""

    noun: str = "event"
    id: str | None = None
    time: str | None = None
    amount: str | None = None
    currency: str | None = None
    label: str | None = None
    entities: dict[str, str] = {}
    """Each column that names things which recur, with the space of its ids. An entity is a node
    of that type, with the id `SPACE:value`, and its edges have the column's name as their type."""
    sender: str | None = None
    receiver: str | None = None
    """Edges lead from an entity to its event, but from the event to its receiver."""
    banks: dict[str, str] = {}
    """For columns of account numbers, those of their banks. The value is then `BANK/NUMBER`."""
    columns: list[str] = []
    """All of the table's, in order."""


class Schema(BaseModel):
    nodes: Side = Side()
    edges: Side = Side()
    events: EventColumns | None = None
    """Set if the graph was made from a table of events."""
    usual: Habits = Habits()
    """Those of the upload's options or of most files, for columns that showed none."""
    dated: bool | None = None
    """Whether times are dates. None until there are any."""
    time_unit: FiniteFloat | None = None
    """Ticks to the second, if the edges' times are Unix times."""
    period: tuple[FiniteFloat, FiniteFloat] | None = None
    """The first and the last time of an edge."""
    currencies: list[str] = []
    """Those of the edges' amounts."""

    @classmethod
    def of(cls, graph: Graph, readings: Iterable[Reading] = ()) -> Self:
        """A graph of format 1 or 2 has none stored, so it is told from what the graph holds, and
        from the `readings` of its profile where those are at hand."""
        try:
            usual = Habits.model_validate(graph.provenance.get("options", {}))
            if "columns" in graph.provenance:
                return cls.model_validate(graph.provenance["columns"]).model_copy(
                    update={"usual": usual}
                )
        except ValidationError as error:
            raise damaged("notes") from error
        schema = cls(usual=usual)
        schema.note_nodes(graph.attributes, readings)
        if graph.edge_rows is not None:
            schema.note_edges(graph.edge_rows)
        if graph.node_times is not None or schema.period is not None:
            schema.dated = graph.dated
        return schema

    def side(self, name: str) -> Side:
        return self.edges if name == "edges" else self.nodes

    def note_nodes(self, attributes: Attributes, readings: Iterable[Reading]) -> None:
        """Add these attributes, and the roles of all the columns that were read with them."""
        kinds = self.nodes.kinds
        # A column without values is left out for now, and may yet turn out to be anything.
        empty = {column.name for column in attributes.others if not column.count()}
        for side, name, role in readings:
            if role not in ("feature", "attribute"):
                self.side(side).note_role(role, name)
            if (side, role) == ("nodes", "ignored") and name not in empty:
                kinds.setdefault(name, "ignored")
        vectors = {name[:-3] for name in attributes.number_names if name.endswith("[0]")}
        for name in attributes.number_names:
            vector = name.rpartition("[")[0]
            is_entry = name.endswith("]") and vector in vectors
            kinds[vector if is_entry else name] = "vector" if is_entry else "number"
        kinds |= {column.name: _KINDS[type(column.dtype)] for column in attributes.filled_others}
        kinds |= dict.fromkeys(attributes.texts.columns, "text")

    def note_edges(self, rows: EdgeRows) -> None:
        kinds, amount = self.edges.kinds, amount_of(rows)
        kinds |= {name: "ignored" for name in rows.unused.columns if name not in kinds}
        kinds |= dict.fromkeys(rows.categories, "category")
        kinds |= dict.fromkeys(rows.numbers, "number")
        kinds |= dict.fromkeys(rows.flags, "boolean")
        self.edges.note_role("weight", rows.weight_column)
        self.edges.note_role("amount", amount)
        if currency := unit_of(rows, amount):
            self.edges.note_role("currency", currency)
            self.currencies = sorted({*self.currencies, *rows.categories[currency].names})
        if rows.times is None or (period := rows.period) is None:
            return
        if self.period is None:
            self.time_unit = unix_unit(rows.times)
        ends = [*period, *(self.period or ())]
        self.period = min(ends), max(ends)
