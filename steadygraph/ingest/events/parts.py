"""From a table of events, with any tables of entities and labels, to the parts of a graph."""

from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.edges import NO_CATEGORY, Categories
from steadygraph.graphs.event_cells import packed
from steadygraph.graphs.graph import Attributes, Graph
from steadygraph.graphs.history import blank_rows
from steadygraph.graphs.joining import joined_attributes, padded
from steadygraph.graphs.schema import EventColumns
from steadygraph.graphs.wording import quote
from steadygraph.ingest import roles
from steadygraph.ingest.assembly import Parts, all_labels, note_columns
from steadygraph.ingest.columns.choices import find_columns
from steadygraph.ingest.columns.ids import share_found
from steadygraph.ingest.earlier import Earlier
from steadygraph.ingest.events.about import read_about
from steadygraph.ingest.events.links import edge_rows, place_entities
from steadygraph.ingest.events.reading import Events, read_events
from steadygraph.ingest.events.repeats import earlier_nodes
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.linking.ends import Positions
from steadygraph.ingest.linking.link import Linked
from steadygraph.ingest.linking.spaces import Spaces
from steadygraph.ingest.table import Table, Tables

_FEWEST_TO_BE_SORTED = 10


def assemble_events(
    tables: Tables, earlier: Earlier, intake: Intake, parent: Graph | None = None
) -> Parts:
    """The new events come first, in the order of their rows, and then the new entities."""
    events, choices = read_events(tables, earlier, intake)
    for option in ("selection_column", "label_time_column"):
        find_columns([events.table, *tables.labels], option, intake)
    columns, known = events.columns, len(earlier.ids)
    nodes = earlier_nodes(parent, events, intake)
    fresh = np.flatnonzero(nodes < 0)
    nodes[fresh] = known + np.arange(len(fresh))
    before = parent.node_types.counts()[columns.noun] if parent and parent.node_types else 0
    events, ids = _new_rows(events, fresh, before, intake)

    about = [read_about(table, events, earlier, choices, intake) for table in tables.nodes]
    named = [(columns.entities[name], own) for name, own in events.entities.items()]
    places, created = place_entities(
        named + [listed for listed, _ in about], earlier.ids, known + len(ids)
    )
    ids = _joined_ids(earlier.ids, ids, list(created.values()))
    intake.check("nodes", len(ids), "The graph")
    linked, listed = dict(zip(events.entities, places, strict=False)), places[len(named) :]
    links = sum(int((cells >= 0).sum()) for cells in linked.values())
    intake.check("edges", earlier.edge_count + links, "The graph")

    split = np.zeros(len(ids), np.int8)
    split[nodes] = 0 if events.split is None else events.split
    spaces, entities = Spaces([], [], earlier, intake), len(ids) - before - len(fresh)
    every = Linked(ids, nodes, len(nodes), [], [], [], [], spaces, entities)
    files = [_with_id(file, columns, ids) for file in tables.labels]
    earlier.notes.open_prefixes = [""]  # A chargeback may come before its payment does.
    labels = all_labels(events.labels, files, split, every, choices, earlier, intake)

    attributes = joined_attributes([events.attributes, blank_rows(len(ids) - known - len(fresh))])
    described, attributes = _with_facts(attributes, known, listed, [facts for _, facts in about])
    names = tuple(sorted({columns.noun, *created}))
    kinds = np.array([*map(names.index, (columns.noun, *created)), NO_CATEGORY], np.int32)
    sizes = [len(fresh), *map(len, created.values()), len(described) - (len(ids) - known)]
    note_columns(attributes, intake)
    cells = {known: packed(events.table.frame)} if len(fresh) else {}
    rows = replace(events.rows, node_count=len(ids), target=nodes[fresh])
    # The text of a long table takes as much memory as the edge rows that are about to be made.
    tables.events.clear()
    del events, named
    edges = edge_rows(rows, linked, columns.receiver)
    intake.schema.note_edges(edges)
    intake.schema.events = columns
    return Parts(
        ids=ids,
        labels=labels,
        split=split,
        edges=edges,
        described=described,
        listed=len(described),
        attributes=attributes,
        types=Categories(np.repeat(kinds, sizes), names),
        times=padded(rows.times, len(described), np.nan),
        type_column=None,
        time_column=None,
        directed=True,
        cells=cells,
    )


def _new_rows(
    events: Events, fresh: NDArray[np.intp], before: int, intake: Intake
) -> tuple[Events, pl.Series]:
    """With their ids. Rows are counted on from `before`, which stands in for an id or a time."""
    if len(fresh) < events.table.height:
        events = replace(
            events,
            table=events.table.take(fresh),
            ids=None if events.ids is None else events.ids.gather(fresh),
            rows=events.rows.take(fresh),
            entities={name: (own, rows[fresh]) for name, (own, rows) in events.entities.items()},
            attributes=events.attributes.take(fresh),
        )
    numbers = before + np.arange(len(fresh))
    if events.rows.times is None:
        times = np.full(len(fresh), np.nan) if events.columns.time else numbers.astype(np.float64)
        if events.labels and not intake.appending:
            _shuffle_if_sorted(times, events.labels[1], intake)
        events = replace(events, rows=replace(events.rows, times=times))
    if events.ids is None:
        return events, pl.Series(numbers + (intake.options.first_row or 0)).cast(pl.String)
    return events, events.ids


def _shuffle_if_sorted(order: NDArray[np.float64], labels: pl.Series, intake: Intake) -> None:
    """In a table that is sorted by its label, the rows before an event would give it away."""
    known = labels.drop_nulls()
    sizes = known.unique_counts().to_numpy()
    if (
        len(sizes) > 1
        and sizes.min() >= _FEWEST_TO_BE_SORTED
        and len(known.rle()) <= 2 * len(sizes)
    ):
        rows = labels.is_not_null().to_numpy()
        order[rows] = np.random.default_rng(0).permutation(order[rows])
        intake.warn(
            "sorted_by_label",
            f"The rows have no time and are sorted by {quote(labels.name)}, so the labelled ones "
            "are taken in a random order. Add a time, or send them in the order of their arrival.",
        )


def _joined_ids(known: pl.Series, events: pl.Series, entities: list[pl.Series]) -> pl.Series:
    ids = pl.concat([known, events.rename("id"), *entities]).rechunk()
    if events.str.contains(":", literal=True).any() and (twice := ids.is_duplicated()).any():
        raise InvalidInputError(
            f"The id {quote(ids.filter(twice)[0])} is that of a row and of an entity, whose ids "
            "begin with the name of their column. Rename that column.",
            code="duplicate_id",
        )
    return ids


def _with_facts(
    new: Attributes, known: int, listed: list[Positions], facts: list[Attributes]
) -> tuple[Positions, Attributes]:
    """The new nodes and then the `known` ones that tables list, each with one row of values."""
    count, nodes = new.numbers.shape[0], np.concatenate([np.empty(0, np.int32), *listed])
    earlier = np.unique(nodes[nodes < known])
    described = np.r_[known + np.arange(count), earlier].astype(np.int32)
    if not facts:
        return described, new
    joined = joined_attributes([new, blank_rows(len(earlier)), *facts])
    rows = np.where(nodes < known, count + earlier.searchsorted(nodes), nodes - known)
    own, told = joined.take(slice(len(described))), joined.take(slice(len(described), None))
    return described, own.updated(rows, told)


def _with_id(labels: Table, columns: EventColumns, ids: pl.Series) -> Table:
    """A list of chargebacks may have an id of its own, beside that of the payment."""
    wanted = (f"{columns.noun}id", roles.key(columns.id or ""))
    names = labels.aliases(filter(None, wanted)) or labels.names[:20]
    if labels.frame.width < 2 or not labels.headed:
        return labels
    shares = {name: share_found(labels.frame[name], ids) for name in names}
    best = max(shares, key=lambda name: (shares[name] > 0.5, roles.is_id_like(name), shares[name]))
    return replace(labels, declared=labels.declared | {"id": best}) if shares[best] else labels
