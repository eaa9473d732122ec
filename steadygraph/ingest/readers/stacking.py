"""Files with the same columns, as one table."""

import re
from dataclasses import dataclass, fields, replace
from itertools import accumulate
from typing import Self

import numpy as np
from numpy.typing import NDArray

from steadygraph.ingest import roles
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.readers.database_ids import spaces_of
from steadygraph.ingest.table import Table, column_keys, stacked


@dataclass(frozen=True)
class Stacked(Table):
    files: tuple[tuple[int, Table], ...] = ()
    """As they were read, each after the number of files that were sent later than it."""
    starts: tuple[int, ...] = ()
    """The row at which each begins, for as long as rows are only dropped."""

    def take(self, rows: NDArray[np.integer]) -> Self:
        return replace(super().take(rows), starts=tuple(np.searchsorted(rows, self.starts)))


def each_file(tables: list[Table]) -> list[Table]:
    """The files in the order sent, undoing `stack_alike`. Spark's pieces of a table stay one."""
    files: list[Table] = []
    unstacked: dict[int, Table] = {}
    for table in tables:
        own = table.files if isinstance(table, Stacked) else ()
        if all(re.match(r"part\W?\d", file.name) for _, file in own):
            files.append(table)
        else:
            unstacked |= own
    for later, file in sorted(unstacked.items()):
        files.insert(max(0, len(files) - later), file)
    return files


def stack_alike(tables: list[Table], intake: Intake) -> list[Table]:
    """Parts of one table, or a database's files for each type of node, become one."""
    groups: dict[object, list[tuple[int, Table]]] = {}
    several_types = len(spaces_of(tables)) > 1
    spaces = {
        roles.thing(name)
        for name in (intake.options.source_type, intake.options.target_type)
        if name
    }
    for position, table in enumerate(tables):
        width = None if table.vector is None else table.vector.shape[1]
        likeness: object = frozenset(column_keys(table)), width
        if "label" in table.declared or (
            several_types and table.id_spaces and "source" not in table.declared
        ):
            likeness = "imported", width
        elif not table.frame.width or (table.frame.width == 1 and not table.headed):
            likeness = position
        # users.csv and shops.csv stay apart if those are the id spaces, whatever their columns.
        space = roles.thing(table.name)
        groups.setdefault((likeness, space in spaces and space), []).append(
            (len(tables) - 1 - position, table)
        )
    return [_stack(group) if group[1:] else group[0][1] for group in groups.values()]


def _stack(files: list[tuple[int, Table]]) -> Table:
    tables = [table for _, table in files]
    whole = stacked(tables)
    own = {field.name: getattr(whole, field.name) for field in fields(Table) if field.init}
    starts = (0, *accumulate(table.height for table in tables[:-1]))
    return Stacked(**own, files=tuple(files), starts=starts)
