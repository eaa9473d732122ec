"""A stored graph with more nodes, edges and labels, as if all had been uploaded at once.

Only the order of the nodes may differ from such an upload's, as new ones come last.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.adjacency import build_adjacency
from steadygraph.graphs.edges import NO_CATEGORY, Categories, EdgeRows
from steadygraph.graphs.graph import NO_SPLIT, UNLABELLED, Graph
from steadygraph.graphs.joining import joined_categories, joined_rows, padded
from steadygraph.graphs.log import Log
from steadygraph.graphs.repeats import repeats_among
from steadygraph.graphs.wording import counted
from steadygraph.ingest.append.values import are_blank, read_changes
from steadygraph.ingest.assembly import Parts, assemble, comparable, without_rows
from steadygraph.ingest.build import label_fields, warn_of_pairs
from steadygraph.ingest.earlier import Earlier
from steadygraph.ingest.events.parts import assemble_events
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.table import Tables

_FEWEST_FOR_A_REPEAT = 10
"""Fewer rows without a time may well all be true repeats."""


def append_tables(log: Log, tables: Tables, earlier: Earlier, intake: Intake) -> Log:
    parent, notes, options = log.nodes, earlier.notes, intake.options
    timed = parent.node_times is not None or not earlier.schema.nodes.kinds
    had, waiting = {part: dict(own) for part, own in notes.tables.items()}, dict(notes.waiting)
    if earlier.schema.events:
        parts = assemble_events(tables, earlier, intake, parent)
    else:
        parts = assemble(tables, earlier, intake)
    count, known, described = len(parts.ids), parent.node_count, parts.described
    are_new = options.allow_repeat or earlier.schema.events
    rows = parts.edges if are_new else _unseen(log, parts.edges, intake)
    pairs, warnings = build_adjacency(rows.source, rows.target, rows.weights, count)
    warn_of_pairs(rows, warnings, intake)

    # A node that only edges named so far is described for the first time, as a new one is.
    first = described >= known
    first[~first] = are_blank(parent.attributes.take(described[~first]))
    changes, own_times = read_changes(parent, parts, first, timed, intake)
    if not first[: parts.listed].any():  # More columns for known nodes are no new kind of node.
        notes.tables["nodes"] = had.get("nodes", {})
    # A table's name becomes the type of its rows once there is a table of another kind.
    names = {
        part: next(iter(own))
        for part, own in had.items()
        if len(own) == 1 < len(notes.tables[part])
    }
    types = _node_types(parent, parts, first, names.get("nodes"), earlier)
    if notes.listed == known:
        notes.listed += int((described[: parts.listed] >= known).sum())

    before = padded(parent.split, count, np.int8(NO_SPLIT))
    # A node keeps its part, so that the test nodes of earlier jobs stay test nodes.
    split = np.where(before == NO_SPLIT, parts.split, before)
    news = len(rows) or count > known or len(changes.nodes) or (split != before).any()
    news = news or notes.waiting != waiting or not parts.labels.head(known).equals(earlier.labels)
    if not (news or options.allow_repeat):
        raise _repeat("The graph already has every node, edge row and label of these files.")

    times = None
    if parent.node_times is not None or (timed and parts.times is not None):
        times = padded(parent.node_times, count, np.nan)
        given = ~np.isnan(own_times)
        times[described[given]] = own_times[given]
    notes.options = notes.options.model_copy(
        update=intake.habits | notes.options.model_dump(exclude_defaults=True)
    )
    labels = label_fields(parts.labels, notes, intake)
    nodes = replace(
        parent,
        ids=parts.ids,
        **labels,
        split=split if split.any() else None,
        node_types=types,
        node_times=times,
        dated=bool(earlier.schema.dated),
        type_column=parent.type_column or parts.type_column,
        time_column=parent.time_column or (parts.time_column if timed else None),
        first_labels=_first_labels(parent, labels["classes"], count),
        cells=parent.cells | parts.cells,
        provenance=notes.model_dump(mode="json", exclude_defaults=True),
    )
    return log.extended(nodes, changes, rows, pairs, intake.options.directed, names.get("edges"))


def _node_types(
    parent: Graph, parts: Parts, first: NDArray[np.bool_], table: str | None, earlier: Earlier
) -> Categories | None:
    """`table` names the type of the nodes that were listed so far, if they need one now."""
    old, known = parent.node_types, parent.node_count
    if old is None and table is not None:
        old = Categories.all(table, known)
        unlisted = (np.arange(known) >= earlier.notes.listed) & are_blank(parent.attributes)
        old.codes[unlisted] = NO_CATEGORY
    used = np.flatnonzero(first | (parts.type_column is not None))
    new = parts.types.take(used) if parts.types and len(used) else None
    if (both := joined_categories([old, new], [known, len(used)])) is None:
        return None
    codes = padded(both.codes[:known], len(parts.ids), np.int32(NO_CATEGORY))
    given = both.codes[known:] != NO_CATEGORY
    codes[parts.described[used[given]]] = both.codes[known:][given]
    names = tuple(name for name, size in Categories(codes, both.names).counts().items() if size)
    return Categories(Categories(codes, both.names).recoded(names), names)


def _unseen(log: Log, new: EdgeRows, intake: Intake) -> EdgeRows:
    """The new rows, less those that the graph provably has."""
    if not len(new) or not (count := sum(map(len, near := log.rows_like(new)))):
        return new
    rows = comparable(joined_rows([*near, new]))
    doubtful = np.flatnonzero(np.isin(rows.source, rows.source[:count]))
    repeats = repeats_among(rows, doubtful, [0, count]) - count
    timed = repeats[:0] if new.times is None else repeats[~np.isnan(new.times[repeats])]
    if len(repeats) < len(new):
        return without_rows(new, timed, intake)
    if not len(timed):
        cause = f"The graph already has all of these {counted(len(new), 'edge row')}, exactly."
        if len(new) >= _FEWEST_FOR_A_REPEAT:
            raise _repeat(cause)
        intake.warn("repeated_rows", f"{cause} As they have no time, they are added again.")
    # A file that was plainly sent before brings nothing, even in its rows without a time.
    return without_rows(new, repeats if len(timed) else timed, intake)


def _repeat(cause: str) -> InvalidInputError:
    return InvalidInputError(
        f"{cause} Were they sent before? To append them all the same, set allow_repeat=true.",
        code="duplicate_append",
    )


def _first_labels(parent: Graph, classes: tuple[str, ...], count: int) -> NDArray[np.int32] | None:
    """None if it had none, as then this version's labels are the first."""
    first = parent.labels if parent.first_labels is None else parent.first_labels
    if (first == UNLABELLED).all():
        return None
    return padded(Categories(first, parent.classes).recoded(classes), count, np.int32(UNLABELLED))
