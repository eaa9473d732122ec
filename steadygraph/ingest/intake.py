"""What is known and noted while one upload is read."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from steadygraph.config.upload import Limits, UploadOptions
from steadygraph.errors import TooLargeError
from steadygraph.graphs.schema import Schema
from steadygraph.ingest import roles
from steadygraph.ingest.table import Table
from steadygraph.schemas.common import Message

Limit = Literal[
    "expansion_ratio",
    "upload_bytes",
    "expanded_bytes",
    "nodes",
    "edges",
    "features",
    "classes",
    "nesting",
]
MOST_WARNINGS_OF_A_KIND = 10
_NAMING = ("id", "source", "target")
_UNITS = {"nesting": "levels of nesting", "expansion_ratio": "times its size in content"}


@dataclass
class Intake:
    options: UploadOptions
    limits: Limits
    scratch: Path
    schema: Schema = field(default_factory=Schema)
    """That of the graph which the files add to. It is brought up to date as they are read."""
    warnings: list[Message] = field(default_factory=list)
    columns: list[dict[str, Any]] = field(default_factory=list)
    """How each column was read, for the profile."""
    tables: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By its title, each table that was found, for a preview or a refusal to show."""
    name: str = ""
    """What the file calls the graph, if anything."""
    appending: bool = False
    """Whether the files add to a stored graph, so that any part may be absent."""
    habits: dict[str, Any] = field(default_factory=dict)
    """Options that the data itself has settled, such as `day_first`. An append keeps to them."""
    column_habits: dict[tuple[str, str], dict[str, Any]] = field(default_factory=dict)
    """The same for each column, by its table's title and its name. They go into the schema."""
    dated: bool | None = None
    """Whether times are dates, once there are any."""
    notes: dict[str, str] = field(default_factory=dict)
    """By a column's name, what the profile says of it if its role has nothing to say."""
    expanded_bytes: int = 0
    _scratch_files: int = 0
    _kinds: dict[str, int] = field(default_factory=dict)

    @property
    def known_keys(self) -> frozenset[str]:
        """Column names that tell a header from a row of data."""
        sides = (self.schema.nodes, self.schema.edges)
        stored = (name for side in sides for role in _NAMING for name in side.named(role))
        keys = (key for key in map(roles.key, stored) if key and not key.isdecimal())
        return roles.KNOWN.union(roles.named_keys(self.options), keys)

    def warn(self, code: str, message: str) -> None:
        count = self._kinds[code] = self._kinds.get(code, 0) + 1
        if count <= MOST_WARNINGS_OF_A_KIND:
            self.warnings.append(Message(code=code, message=message))
        elif count == MOST_WARNINGS_OF_A_KIND + 1:
            self.warnings.append(
                Message(code=code, message="More warnings of this kind are left out.")
            )

    def habit(self, table: Table, name: str, habit: str) -> Any:
        """What the schema says of this column, or else what the options say of all."""
        own = getattr(table.habits.get(name), habit, None)
        return getattr(self.options, habit, None) if own is None else own

    def note_habit(self, table: Table, name: str, **habit: Any) -> None:
        self.column_habits.setdefault((table.title, name), {}).update(habit)

    def checkpoint(self) -> Callable[[], None]:
        """A way back to now, so that files which are read again do not warn or count twice."""
        warnings, kinds, size = list(self.warnings), dict(self._kinds), self.expanded_bytes

        def go_back() -> None:
            self.warnings[:], self._kinds, self.expanded_bytes = warnings, dict(kinds), size

        return go_back

    def check(self, limit: Limit, count: int, holder: str) -> None:
        most = getattr(self.limits, f"max_{limit}")
        if count > most:
            unit = _UNITS.get(limit, limit.replace("_", " "))
            raise TooLargeError(
                f"{holder} has more than {most:,} {unit}, the limit max_{limit}. Send less, or "
                f"start the service with a higher STEADYGRAPH_MAX_{limit.upper()}.",
                code="too_large",
            )

    def expand(self, size: int, holder: str) -> None:
        """Count bytes that decompression is about to produce."""
        self.expanded_bytes += size
        self.check("expanded_bytes", self.expanded_bytes, holder)

    def new_file(self) -> Path:
        """Scratch files are numbered, so that no name from an upload reaches the disk."""
        self._scratch_files += 1
        return self.scratch / str(self._scratch_files)

    def record(
        self, table: Table, name: str, role: str, kind: str | None = None, **details: Any
    ) -> None:
        if name in self.notes and not details.get("note"):
            details["note"] = self.notes[name]
        self.columns.append({"table": table, "name": name, "role": role, "kind": kind, **details})
