"""What the files of an append are read against. For a first upload it is empty."""

from collections.abc import Callable
from dataclasses import dataclass, field

import polars as pl
from pydantic import BaseModel

from steadygraph.config.upload import UploadOptions
from steadygraph.graphs.edges import EdgeRows
from steadygraph.graphs.schema import Schema
from steadygraph.ingest import roles
from steadygraph.ingest.table import Table

LABEL_ROWS = {"label": pl.String, "remark": pl.String, "time": pl.Float64, "chance": pl.Float64}
AS_OF = (
    *("asof", "asofdate", "asoftime", "snapshotdate", "validfrom", "effectivedate"),
    *("updated", "updatedat", "lastupdated", "modifiedat", "lastmodified", "changedat"),
)
"""Keys of the columns that tell from when a row of a known node holds."""


class Notes(BaseModel):
    """What an upload leaves for the next append. It is stored as `Graph.provenance`."""

    options: UploadOptions = UploadOptions()
    """Those given, and what the files settled, such as the decimal mark."""
    columns: Schema = Schema()
    listed: int
    """How many nodes, from the first, came from node tables before any that only edges name."""
    open_prefixes: list[str] = []
    """An edge may create a node whose id begins with one of these."""
    spaces: dict[str, str] = {}
    """Id spaces, by what tables and columns call their nodes."""
    tables: dict[str, dict[str, list[str]]] = {}
    """Of `nodes` and `edges`, the columns of each table by its name, which may name a type."""
    typed_by_label: bool = False
    """Whether the nodes' types are their classes too, and so are kept from the models."""
    waiting: dict[str, str] = {}
    """Labels of ids that are not nodes yet."""
    waiting_details: dict[str, tuple[str | None, float | None, float | None]] = {}
    """Their remarks, times and chances."""
    label_column: str = ""
    """What the classes first stood under, which tells if a 1 is fraud or its opposite."""
    labels_dated: bool | None = None
    """Whether the labels' times are dates, once there are any."""

    def name_of(self, part: str, table: Table) -> str:
        """That of an earlier table with much the same columns, or else its own, now noted."""
        keys = _own_keys(table).difference(roles.TIME, AS_OF)  # Files differ in their times.
        known = self.tables.get(part, {})

        def likeness(name: str) -> float:
            theirs = set(known[name]).difference(roles.TIME, AS_OF)
            overlap = (len(keys & theirs) + 1) / (len(keys | theirs) + 1)
            return (name == table.name) + (keys <= theirs or theirs <= keys) + overlap

        best = max(known, key=likeness, default=None)
        return best if best is not None and likeness(best) > 0.75 else table.name or table.title

    def with_tables(self, part: str, tables: list[Table]) -> list[str]:
        """The tables' names, noting those that are new."""
        names = [self.name_of(part, table) for table in tables]
        known = self.tables.setdefault(part, {})
        first_upload = not known
        for at, table in enumerate(tables):
            if first_upload and names[at] in known:
                names[at] += f" {at + 1}"
            known.setdefault(names[at], sorted(_own_keys(table)))
        return names


def _own_keys(table: Table) -> set[str]:
    """Of the columns that tell what kind of table this is, as ids, ends and labels do not."""
    unnamed = () if table.headed else [name for name in table.names if name.startswith("column_")]
    usual = {table.declared.get(role) for role in ("id", "source", "target")}.union(unnamed)
    return {roles.key(name) for name in table.names if name not in usual} - roles.KNOWN


@dataclass(frozen=True)
class Earlier:
    ids: pl.Series = field(default_factory=lambda: pl.Series("id", [], pl.String))
    labels: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=LABEL_ROWS))
    classes: tuple[str, ...] = ()
    edge_count: int = 0
    rows: Callable[[], list[EdgeRows]] = list
    """Fetches the graph's edge rows. Only rare columns need them, such as the banks of accounts."""
    notes: Notes = field(default_factory=lambda: Notes(listed=0))
    """Brought up to date as the files are read."""
    classes_confirmed: bool = False
    """Whether this very request names its label_column, and so vouches for the classes in it."""

    @property
    def schema(self) -> Schema:
        return self.notes.columns
