"""New tables, with the spellings, roles and habits that a stored schema has for their columns."""

from collections.abc import Sequence
from dataclasses import replace

from steadygraph.config.money import find_amount, is_converted
from steadygraph.config.upload import UploadOptions
from steadygraph.graphs.schema import Side
from steadygraph.graphs.wording import quote
from steadygraph.ingest import roles
from steadygraph.ingest.columns.choices import find_columns
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.table import Table, Tables

_OF_NODES = {"id": "id", "classes": "label"}
_OF_EDGES = {role: role for role in ("source", "target", "weight", "type", "time")}
"""Roles as a table declares them, and as the schema calls them."""


def by_schema(tables: Tables, given: UploadOptions, intake: Intake) -> Tables:
    """`given` are the options of this request alone. They override the schema."""
    schema = intake.schema
    every = [*tables.nodes, *tables.features, *tables.labels, *tables.edges, *tables.events]
    for option in sorted(given.model_fields_set):
        if option.endswith(("_column", "_columns")) and getattr(given, option):
            find_columns(every, option, replace(intake, options=given, appending=False))
    masks = sum(roles.MASKS, ())
    split = next((name for name in schema.nodes.named("split") if roles.key(name) not in masks), "")
    if split and intake.options.split_column is None and any(own.find(split) for own in every):
        intake.options = intake.options.model_copy(update={"split_column": split})
    intake.dated = schema.dated
    return replace(
        tables,
        nodes=[as_before(table, schema.nodes, _OF_NODES, given) for table in tables.nodes],
        features=[as_before(table, schema.nodes, _OF_NODES, given) for table in tables.features],
        edges=[
            with_known_amount(
                as_before(table, schema.edges, _OF_EDGES, given), schema.edges, intake
            )
            for table in tables.edges
        ],
    )


def with_known_amount(table: Table, side: Side, intake: Intake) -> Table:
    """A table that differs from the earlier ones only in what it calls the amount is like them."""
    stored, known = next(iter(side.named("amount")), ""), set(map(roles.key, side.names))
    new = [name for name in table.names if roles.key(name) not in known]
    if not stored or table.find(stored) or new[1:] or not (name := find_amount(new)):
        return table
    if is_converted(name) or is_converted(stored):
        return table
    intake.warn(
        "columns_guessed",
        f"{quote(name)} of {table.title} is read as the graph's {quote(stored)}. If it is "
        f"something else, add an empty column called {quote(stored)}.",
    )
    return replace(table, frame=table.frame.rename({name: stored}))


def as_before(
    table: Table,
    side: Side,
    declarable: dict[str, str],
    given: UploadOptions,
    others: Sequence[str] = (),
) -> Table:
    """`others` are the stored columns that are no attributes."""
    stored = dict.fromkeys((*side.kinds, *others))
    spellings = {roles.key(name): name for name in stored if name not in table.frame}
    renamed = {
        name: spellings.pop(key)
        for name in table.names
        if name not in stored and name not in table.declared.values()
        if (key := roles.key(name)) in spellings
    }
    table = replace(table, frame=table.frame.rename(renamed))
    found = {
        role: set(filter(None, map(table.find, side.named(called))))
        for role, called in declarable.items()
    }
    declared = {role: columns.pop() for role, columns in found.items() if len(columns) == 1}
    stated = given.model_dump(include={"decimal", "day_first"}, exclude_none=True)
    habits = {
        name: own.model_copy(update=stated)
        for called, own in side.habits.items()
        if (name := table.find(called))
    }
    return replace(table, declared=declared | table.declared, habits=habits)
