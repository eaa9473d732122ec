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
    files: tuple[Table, ...] = ()
    starts: tuple[int, ...] = ()
    """The row at which each begins, for as long as rows are only dropped."""

    def take(self, rows: NDArray[np.integer]) -> Self:
        return replace(super().take(rows), starts=tuple(np.searchsorted(rows, self.starts)))


def in_order(tables: list[Table], intake: Intake) -> list[Table]:
    """File by file, as appends would bring them. Only Spark's pieces of a table become one."""
    return stack_alike(tables, intake) if _are_pieces(tables) else tables


def each_file(table: Table) -> list[Table]:
    """Undoes `stack_alike`, but for Spark's pieces."""
    files = list(table.files) if isinstance(table, Stacked) else []
    return [table] if _are_pieces(files) else files


def _are_pieces(tables: list[Table]) -> bool:
    return all(re.match(r"part\W?\d", table.name) for table in tables)


def stack_alike(tables: list[Table], intake: Intake) -> list[Table]:
    """Parts of one table, or a database's files for each type of node, become one."""
    groups: dict[object, list[Table]] = {}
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
        groups.setdefault((likeness, space in spaces and space), []).append(table)
    return [_stack(group) if group[1:] else group[0] for group in groups.values()]


def _stack(tables: list[Table]) -> Table:
    whole = stacked(tables)
    own = {field.name: getattr(whole, field.name) for field in fields(Table) if field.init}
    starts = (0, *accumulate(table.height for table in tables[:-1]))
    return Stacked(**own, files=tuple(tables), starts=starts)
