"""What every reader produces: tables that remember where their rows came from."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from typing import Literal, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.graph import Matrix
from steadygraph.graphs.schema import Habits
from steadygraph.graphs.wording import listed, quote
from steadygraph.ingest import roles

Part = Literal["nodes", "edges", "features", "labels"]
PARTS: tuple[Part, ...] = ("nodes", "edges", "features", "labels")
ENDS = {"source": "source", "target": "target"}
"""What a reader declares for the edge table that it builds."""

_IMPORT_TYPES = (
    "id|start_id|end_id|label|type|ignore|string|char|int|long|short|byte|float|double|bool|"
    "boolean|date|datetime|localdatetime|time|localtime|duration|point"
)
IMPORT_HEADER = re.compile(
    rf"(?P<name>.*):(?P<type>{_IMPORT_TYPES})(\((?P<space>[^()]*)\))?(?P<list>\[\])?(\{{.*\}})?",
    re.I,
)
_IMPORT_ROLES = {
    "id": "id",
    "start_id": "source",
    "end_id": "target",
    "label": "label",
    "type": "type",
}
_NEPTUNE_ROLES = {"~id": "id", "~from": "source", "~to": "target", "~label": "label"}


def numbered(noun: str, start: int = 0) -> Callable[[int], str]:
    return lambda row: f"{noun} {start + row + 1}"


@dataclass(frozen=True)
class Table:
    frame: pl.DataFrame
    title: str
    """The file or sheet, for messages."""
    place: Callable[[int], str]
    """A row's position as a user would look for it: "line 5"."""
    declared: dict[str, str] = field(default_factory=dict)
    """Columns by the role that the format gives them: id, source, target, weight, type and
    time; `key`, if edges refer to another column than the id; `classes`, if they surely are;
    `label`, a node's type in a database, which may be its class; `caption`, a name to draw beside
    it; and `tags`."""
    vector: Matrix | None = None
    """Nameless features, one row for each row of `frame`."""
    headed: bool = True
    typed_by_hand: bool = False
    """Whether this is a text table or a sheet, where padding and stray rows mean nothing."""
    separator: str | None = None
    id_spaces: dict[str, str] = field(default_factory=dict)
    """The Neo4j id space of each column that names one, as `:ID(Person)` does."""
    name: str = ""
    """The sheet, or the file without its suffixes: what its type of node or edge is called."""
    texts: frozenset[str] = frozenset()
    """Columns that the format declares to be text, however much they look like numbers."""
    directed: bool | None = None
    """What a file of edges says of their direction."""
    nodes: pl.Series | None = None
    """All the nodes, where a file of edges names those without edges too."""
    habits: dict[str, Habits] = field(default_factory=dict)
    """How its columns were written in the graph that it adds to."""
    examples: dict[str, list[str]] = field(default_factory=dict, init=False)
    """A few values of each column that has been read and let go."""

    @property
    def height(self) -> int:
        return self.frame.height if self.vector is None else int(self.vector.shape[0])

    @cached_property
    def names(self) -> list[str]:
        return self.frame.columns

    @cached_property
    def _by_key(self) -> dict[str, str]:
        return {roles.key(name): name for name in reversed(self.names)}

    def find(self, name: str) -> str | None:
        """The column that a user means by this name."""
        for spelling in (name, plain_name(name), safe_name(name)):
            if spelling in self.frame:
                return spelling
        return self._by_key.get(roles.key(name)) if roles.key(name) else None

    def aliases(self, keys: Iterable[str]) -> list[str]:
        return [self._by_key[key] for key in keys if key in self._by_key]

    def id_column(self, wanted: str | None) -> str | None:
        """The one that the user names, or else the format does, or else with a usual name."""
        named = [wanted and self.find(wanted), self.declared.get("id"), *self.aliases(roles.ID)]
        return next(filter(None, named), None)

    def where(self, row: int) -> str:
        return f"{self.place(int(row))} of {self.title}"

    def refuse(self, column: pl.Series, bad: pl.Series, problem: str, code: str) -> Exception:
        """An error about the first bad cell of a column."""
        rows = bad.arg_true()
        others = f" {len(rows) - 1:,} more rows have the same problem." if len(rows) > 1 else ""
        value = column.slice(rows[0], 1).to_list()[0]
        return InvalidInputError(
            f"Column {quote(column.name)} on {self.where(rows[0])} is "
            f"{'empty' if value is None else quote(value)}{problem}{others}",
            code=code,
        )

    def take(self, rows: NDArray[np.integer]) -> Self:
        """These rows, in this order; -1 gives a row without values."""
        absent, place = rows < 0, self.place
        frame, vector = self.frame, self.vector
        if frame.width:
            positions = pl.Series(rows.clip(0), dtype=pl.UInt32)
            frame = frame.select(pl.all().gather(positions.scatter(np.flatnonzero(absent), None)))
        if isinstance(vector, np.ndarray):
            vector = vector[rows]
            vector[absent] = np.nan
        elif vector is not None:
            vector = vector[rows.clip(0)]
            vector.data[np.repeat(absent, np.diff(vector.indptr))] = 0
            vector.eliminate_zeros()
        return replace(
            self,
            frame=frame,
            vector=vector,
            place=lambda row: place(int(rows[row])) if rows[row] >= 0 else "a row missing",
        )

    def keep(self, wanted: pl.Series) -> Self:
        return self if wanted.all() else self.take(wanted.arg_true().to_numpy().astype(np.int64))


@dataclass(frozen=True)
class Tables:
    """One graph. Files of one part with the same columns are already one table."""

    nodes: list[Table]
    """The longest first. They may be types of node, or more columns for the same nodes."""
    edges: list[Table]
    """At least one, unless the upload adds to a stored graph."""
    by_position: bool = False
    """Whether edges name row numbers of the only node table."""
    features: list[Table] = field(default_factory=list)
    """Further columns, joined by id or else by order. There may be no node table beside them."""
    labels: list[Table] = field(default_factory=list)
    """Ids and classes. A table of one column lists the known positives."""
    directed: bool | None = None
    """The file's own word, if it has one."""
    events: list[Table] = field(default_factory=list)
    """Rows that are each a node. Then there are no `edges`, and `nodes` describe the entities."""


def safe_name(name: str) -> str:
    """Polars takes "*" and "^…$" for patterns, and an empty name for none."""
    if not name:
        return "Unnamed: 0"
    return f"({name})" if name == "*" or (name[0], name[-1]) == ("^", "$") else name


def plain_name(header: str) -> str:
    """A Neo4j or Neptune header without its type: "age:int" is "age"."""
    match = IMPORT_HEADER.fullmatch(header)
    return safe_name(match["name"]) if match and match["name"] else header


def header_role(header: str) -> str | None:
    match = IMPORT_HEADER.fullmatch(header)
    return _IMPORT_ROLES.get(match["type"].lower()) if match else _NEPTUNE_ROLES.get(header)


def stacked(tables: list[Table]) -> Table:
    """Columns meet by their role or name; one that a table lacks is empty in its rows."""
    names: dict[str, str] = {}
    declared: dict[str, str] = {}
    frames = []
    try:
        for table in tables:
            pairs = zip(table.names, column_keys(table), strict=True)
            renamed = {name: names.setdefault(key, name) for name, key in pairs}
            for role, name in table.declared.items():
                declared.setdefault(role, renamed.get(name, name))
            frames.append(table.frame.rename(renamed))
        frame = pl.concat(_with_like_categories(frames), how="diagonal_relaxed")
    except pl.exceptions.PolarsError as error:
        raise InvalidInputError(
            f"The columns of {listed(table.title for table in tables)} have types that do not fit "
            "together.",
            code="wrong_files",
        ) from error
    starts = [0, *accumulate(table.height for table in tables)]

    def place(row: int) -> str:
        part = bisect_right(starts, row) - 1
        return tables[part].where(row - starts[part])

    vectors = [sparse.csr_array(table.vector) for table in tables if table.vector is not None]
    stems = {re.sub(r"[\W_]*(part)?[\W\d_]*$", "", table.name) for table in tables}
    return replace(
        tables[0],
        frame=frame,
        title="the upload",
        place=place,
        declared=declared,
        vector=sparse.vstack(vectors, format="csr") if vectors else None,
        texts=frozenset().union(*(table.texts for table in tables)),
        name=(len(stems) == 1 and stems.pop()) or tables[0].name,
    )


def _with_like_categories(frames: list[pl.DataFrame]) -> list[pl.DataFrame]:
    """Categories meet a column of another type as text."""
    coded = {name for frame in frames for name in frame.select(pl.col(pl.Categorical)).columns}
    mixed = [
        n for n in coded if any(f.schema.get(n, pl.Categorical) != pl.Categorical for f in frames)
    ]
    as_text = pl.selectors.by_name(mixed, require_all=False) & pl.selectors.categorical()
    return [frame.with_columns(as_text.cast(pl.String)) for frame in frames] if mixed else frames


def column_keys(table: Table) -> list[str]:
    """Columns by their role, or else by their names in any spelling."""
    by_role = {name: f":{role}" for role, name in table.declared.items() if name in table.frame}
    keys = [by_role.get(name) or roles.key(name) for name in table.names]
    return keys if len(set(keys)) == len(keys) else [by_role.get(n, f" {n}") for n in table.names]
