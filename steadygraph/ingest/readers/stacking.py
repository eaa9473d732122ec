"""Files with the same columns, as one table."""

from steadygraph.graphs.wording import listed
from steadygraph.ingest import roles
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.readers.database_ids import spaces_of
from steadygraph.ingest.table import Table, column_keys, stacked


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
    return [_stack(group, intake) if group[1:] else group[0] for group in groups.values()]


def _stack(tables: list[Table], intake: Intake) -> Table:
    table = stacked(tables)
    intake.warn("files_joined", f"Read {listed(part.title for part in tables)} as one table.")
    return table
