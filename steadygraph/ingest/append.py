"""A stored graph with more nodes, edges and labels, as if all had been uploaded at once."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.adjacency import adjacency_of, build_adjacency
from steadygraph.graphs.chunks import gathered
from steadygraph.graphs.edges import Categories, EdgeRows
from steadygraph.graphs.graph import NO_SPLIT, UNLABELLED, Attributes, Graph
from steadygraph.graphs.growth import grown_pairs, grown_rows
from steadygraph.graphs.joining import (
    joined_attributes,
    joined_categories,
    joined_numbers,
    joined_rows,
)
from steadygraph.graphs.repeats import repeats_among
from steadygraph.graphs.wording import counted, listed, quote
from steadygraph.ingest.assembly import Parts, assemble, comparable, without_rows
from steadygraph.ingest.build import label_fields, warn_of_pairs, with_direction
from steadygraph.ingest.earlier import Earlier, Notes
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.linking.ends import natural_keys
from steadygraph.ingest.linking.labelling import label_rows
from steadygraph.ingest.table import Tables

_FEWEST_FOR_A_REPEAT = 10
"""Fewer rows without a time may well all be true repeats."""


def append_tables(parent: Graph, tables: Tables, earlier: Earlier, intake: Intake) -> Graph:
    notes, count = earlier.notes, parent.node_count
    timed = parent.node_times is not None or not earlier.schema.nodes.kinds
    only_tables = {
        part: next(iter(names)) for part, names in notes.tables.items() if len(names) == 1
    }
    waiting = dict(notes.waiting)
    parts = assemble(tables, earlier, intake)
    parent = _with_types_by_table(parent, only_tables, notes)
    order = _order(parts, count, notes)
    places = np.empty(len(order), np.int32)
    places[order] = np.arange(len(order))
    new = parts.edges if intake.options.allow_repeat else _unseen(parent.edges, parts.edges, intake)
    new = replace(new, source=places[new.source], target=places[new.target])

    with ThreadPoolExecutor(1) as pool:
        pairs = pool.submit(build_adjacency, new.source, new.target, new.weights, len(order))
        plain = not (parent.edges.weight_column or new.weight_column)
        grown = pool.submit(
            lambda: plain and grown_pairs(parent.adjacency, pairs.result()[0], places[:count])
        )
        rows = grown_rows(parent.edges, new, places[:count])
        rows = with_direction(rows, intake.options.directed)
        attributes, sources = _node_rows(parent, parts, intake)
        labels = label_fields(parts.labels[order], notes, intake)
        warn_of_pairs(new, pairs.result()[1], intake)
        # Whether weights are mirrored depends on all the rows, so those are added up afresh.
        adjacency = grown.result() if plain else adjacency_of(rows)

    split = _padded(parent.split, len(order), np.int8(NO_SPLIT))
    # A node keeps its part, so that the test nodes of earlier jobs stay test nodes.
    before, split = split, np.where(split == NO_SPLIT, parts.split, split)
    labelled = label_rows(earlier.labels, parent.label_remarks, parent.label_times)
    relabelled = notes.waiting != waiting or not parts.labels.head(count).equals(labelled)
    news = len(new) or relabelled or (sources >= count).any() or (split != before).any()
    if not (news or intake.options.allow_repeat):
        raise _repeat("The graph already has every node, edge row and label of these files.")

    sources, lengths = sources[order], [count, len(parts.described)]
    types = joined_categories([parent.node_types, parts.types], lengths)
    times = joined_numbers([parent.node_times, parts.times if timed else None], lengths)
    notes.options = notes.options.model_copy(
        update=intake.habits | notes.options.model_dump(exclude_defaults=True)
    )
    return Graph(
        ids=parts.ids.gather(order),
        adjacency=adjacency,
        attributes=attributes.take(sources),
        **labels,
        split=split[order] if split.any() else None,
        edge_rows=rows,
        node_types=types and types.take(sources),
        node_times=None if times is None else times[sources],
        dated=bool(intake.dated) and not (times is None and rows.times is None),
        type_column=parent.type_column or parts.type_column,
        time_column=parent.time_column or (parts.time_column if timed else None),
        first_labels=_first_labels(parent, labels["classes"], order),
        provenance=notes.model_dump(mode="json", exclude_defaults=True),
    )


def _with_types_by_table(parent: Graph, only_tables: dict[str, str], notes: Notes) -> Graph:
    """A table's name becomes the type of its rows once there is a table of another kind."""
    named = {part: name for part, name in only_tables.items() if len(notes.tables[part]) > 1}
    rows = parent.edges
    if "edges" in named and rows.types is None:
        typed = replace(rows, types=Categories.all(named["edges"], len(rows)))
        parent = replace(parent, edge_rows=typed.indexed(rows.leaving, rows.arriving))
    if "nodes" in named and parent.node_types is None:
        types = Categories.all(named["nodes"], parent.node_count)
        types.codes[notes.listed :] = -1
        parent = replace(parent, node_types=types)
    return parent


def _order(parts: Parts, count: int, notes: Notes) -> NDArray[np.intp]:
    """Listed nodes, old and then new; then those that only edges name, merged in id order."""
    old_listed, fresh = notes.listed, int((parts.described[: parts.listed] >= count).sum())
    notes.listed += fresh
    rest, created = np.arange(old_listed, count), np.arange(count + fresh, len(parts.ids))
    if len(rest) and len(created):
        old, new = (
            natural_keys(ids).to_struct()
            for ids in (parts.ids[old_listed:count], parts.ids[count + fresh :])
        )
        rest = np.insert(
            rest, np.maximum.accumulate(old.search_sorted(new).to_numpy()).astype(np.intp), created
        )
    else:
        rest = np.r_[rest, created]
    return np.concatenate([np.arange(old_listed), np.arange(count, count + fresh), rest])


def _node_rows(parent: Graph, parts: Parts, intake: Intake) -> tuple[Attributes, NDArray[np.intp]]:
    """The earlier rows and then the new ones, and which of them each node has."""
    count, old, new = parent.node_count, parent.attributes, parts.attributes
    _check_columns(old, new, parts.listed, intake)
    joined = joined_attributes(old, new)
    intake.check("features", len(_names(joined)), "The graph")
    sources = np.arange(len(parts.ids))
    rows = count + np.arange(len(parts.described))
    again = parts.described < count
    nodes, repeats = parts.described[again], rows[again]
    sources[parts.described[~again]] = rows[~again]
    if not len(nodes):
        return joined, sources
    before, after = joined.take(nodes), joined.take(repeats)
    blank = _are_blank(before)
    filled = blank & ~_are_blank(after)
    sources[nodes[filled]] = repeats[filled]
    if (changed := _differ(before, after) & ~blank).any():
        raise InvalidInputError(
            f"The graph already has {counted(int(changed.sum()), 'node')} of these files with "
            f"other values, such as {quote(parts.ids[int(nodes[changed.argmax()])])}. An append "
            "adds nodes and changes none: leave those rows out, or upload the whole graph again.",
            code="duplicate_id",
        )
    return joined, sources


def _names(attributes: Attributes) -> list[str]:
    others = (column.name for column in attributes.filled_others)
    return [*attributes.number_names, *others, *attributes.texts.columns]


def _check_columns(old: Attributes, new: Attributes, listed_nodes: int, intake: Intake) -> None:
    before, now = dict.fromkeys(_names(old)), dict.fromkeys(_names(new))
    added, lacking = (
        [name for name in now if name not in before],
        [name for name in before if name not in now],
    )
    for name in added + lacking * (not sparse.issparse(new.numbers)):
        first = f"{name.rpartition('[')[0]}[0]"
        if name.endswith("]") and first in before and first in now:
            raise InvalidInputError(
                f"The vector {quote(first[:-3])} has another length here than in the graph. Send "
                "the same features, in the same order.",
                code="ragged_features",
            )
    if added and before:
        intake.warn("new_columns", f"The graph's earlier nodes have no values for {listed(added)}.")
    if lacking and listed_nodes:
        intake.warn(
            "missing_values", f"The nodes of these files have no values for {listed(lacking)}."
        )


def _are_blank(attributes: Attributes) -> NDArray[np.bool_]:
    numbers = attributes.numbers
    if isinstance(numbers, np.ndarray):
        blank = np.isnan(numbers).all(axis=1)
    else:
        blank = np.asarray((abs(numbers) > 0).sum(axis=1)) == 0
    for column in (*attributes.others, *attributes.texts):
        blank &= column.is_null().to_numpy()
    return np.asarray(blank)


def _differ(before: Attributes, after: Attributes) -> NDArray[np.bool_]:
    """Rows in which both have a value, and not the same."""
    differ = np.asarray((abs(before.numbers - after.numbers) > 0).sum(axis=1)) > 0
    for old, new in zip(
        (*before.others, *before.texts), (*after.others, *after.texts), strict=True
    ):
        differ |= (old != new).fill_null(False).to_numpy()
    return differ


def _unseen(old: EdgeRows, new: EdgeRows, intake: Intake) -> EdgeRows:
    """The new rows, less those that the graph provably has."""
    if not len(new):
        return new
    sends, receives = np.zeros((2, new.node_count), bool)
    sends[new.source] = receives[new.target] = True
    from_senders = np.flatnonzero(gathered(sends, old.source))
    near = old.take(from_senders[receives[old.target[from_senders]]])
    rows = comparable(joined_rows([near, new]))
    repeats = repeats_among(rows, np.arange(len(rows)), [0, len(near)]) - len(near)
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


def _first_labels(
    parent: Graph, classes: tuple[str, ...], order: NDArray[np.intp]
) -> NDArray[np.int32] | None:
    """None if it had none, as then this version's labels are the first."""
    first = parent.labels if parent.first_labels is None else parent.first_labels
    if (first == UNLABELLED).all():
        return None
    codes = Categories(first, parent.classes).recoded(classes)
    return _padded(codes, len(order), np.int32(UNLABELLED))[order]


def _padded(values: NDArray[Any] | None, count: int, blank: Any) -> NDArray[Any]:
    padded = np.full(count, blank)
    if values is not None:
        padded[: len(values)] = values
    return padded
