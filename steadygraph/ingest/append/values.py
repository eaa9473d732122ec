"""What the node rows of an append change, and from when."""

from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.graph import Attributes, Changes, Graph
from steadygraph.graphs.history import merged_changes
from steadygraph.graphs.joining import joined_attributes, padded
from steadygraph.graphs.times import unix_unit
from steadygraph.graphs.wording import counted, listed, quote
from steadygraph.ingest import roles
from steadygraph.ingest.assembly import Parts
from steadygraph.ingest.earlier import AS_OF
from steadygraph.ingest.intake import Intake

Times = NDArray[np.float64]


def read_changes(
    parent: Graph, parts: Parts, first: NDArray[np.bool_], timed: bool, intake: Intake
) -> tuple[Changes, Times]:
    """The rows that say something new, and the node's own time that each row gives, or NaN.

    `first` marks the rows of nodes without values so far. Those hold from the start."""
    nodes, new, had = parts.described, parts.attributes, _names(parent.attributes)
    own_times = padded(parts.times if timed else None, len(nodes), np.nan)
    own = intake.schema.events.columns if intake.schema.events else ()  # An event never changes.
    stamp = next((n for n in _names(new) if roles.key(n) in AS_OF and n not in own), None)
    since = np.full(len(nodes), np.nan) if stamp is None else _times_in(new, stamp, intake)
    began = padded(parent.node_times, len(parts.ids), np.nan)[nodes]
    clock, again = parts.time_column, np.flatnonzero(~first)
    if stamp is None and clock and len(again) and not roles.key(clock).startswith("created"):
        stamp, since = clock, padded(parts.times, len(nodes), np.nan)
        intake.schema.dated = intake.dated
        own_times[~first & ~np.isnan(began)] = np.nan
    elif stamp is not None and stamp in had:
        uploaded = parent.as_of(-np.inf).attributes.take(nodes[again])
        began[again] = _times_in(uploaded, stamp, intake)
    if stamp is not None and had and stamp not in had:
        new = new.without([stamp])
        for column in intake.columns:
            if (column["table"], column["name"]) == ("nodes", stamp):
                column |= {"role": "time", "note": "From when the row's values hold."}
    if own:  # Events and entities lack each other's columns.
        had = [name for name in had if name in _names(new) or (parts.cells and name in own)]
    _check_columns(had, new, bool(first[: parts.listed].any()), intake)

    if len(stale := again[since[again] < began[again]]):
        intake.warn(
            "stale_values",
            f"Left out {counted(len(stale), 'node row')} whose {quote(stamp)} lies before that of "
            f"the node's first row, such as that of {quote(parts.ids[int(nodes[stale[0]])])}.",
        )
        again = np.setdiff1d(again, stale)
    latest = np.full(len(parts.ids), -np.inf)
    if parent.history is not None:
        np.maximum.at(latest, parent.history.nodes, parent.history.times)
    # A row without a time, or with that of the node's first row, corrects the values of that time.
    times = np.where(np.isnan(since), latest[nodes], np.where(since == began, -np.inf, since))
    times[first] = -np.inf

    rows = new.without([stamp] if stamp and stamp == parent.time_column else []).take(again)
    rows, differs = _compared(parent.attributes.take(nodes[again]), rows)
    kept = np.flatnonzero(differs | (times[again] < latest[nodes[again]]))
    later = Changes(nodes[again], times[again], rows).take(kept)
    if len(timeless := again[kept][np.isnan(since[again[kept]])]):
        intake.warn(
            "changed_values",
            f"Replaced values of {counted(len(timeless), 'node')}, such as "
            f"{quote(parts.ids[int(nodes[timeless[0]])])}. To keep the old ones for the time "
            "before, give the rows a column called as_of.",
        )
    described = Changes(nodes, times, new).take(np.flatnonzero(first & ~are_blank(new)))
    return merged_changes([described, later]), own_times


def are_blank(attributes: Attributes) -> NDArray[np.bool_]:
    numbers = attributes.numbers
    if isinstance(numbers, np.ndarray):
        blank = np.isnan(numbers).all(axis=1)
    else:
        blank = np.asarray((abs(numbers) > 0).sum(axis=1)) == 0
    for column in (*attributes.others, *attributes.texts):
        blank &= column.is_null().to_numpy()
    return np.asarray(blank)


def _times_in(attributes: Attributes, name: str, intake: Intake) -> Times:
    """A column in the unit of the graph's times. In a graph without any, it sets that unit."""
    schema, others = intake.schema, attributes.others
    if name in attributes.number_names:
        cells = sparse.csr_array(attributes.numbers[:, [attributes.number_names.index(name)]])
        sent = cells.toarray()[:, 0]
        # Single precision has rounded a Unix time, and a change must not hold too early.
        times: Times = np.where(sent > 2**24, np.nextafter(sent, np.inf), sent).astype(np.float64)
        if not schema.dated:
            schema.dated = False
            return times
        if unit := unix_unit(times):
            return times / unit
    elif name in others and others[name].dtype == pl.Datetime:
        seconds: Times = others[name].dt.epoch("us").to_numpy() / 1e6
        if schema.dated is not False:
            schema.dated = True
            return seconds
        if schema.time_unit:
            return seconds * schema.time_unit
    raise InvalidInputError(
        f"Column {quote(name)} tells from when a node's values hold, so it needs times like the "
        f"graph's: {'numbers' if schema.dated is False else 'dates'}. Correct it, or name it in "
        "ignore_columns.",
        code="invalid_time",
    )


def _compared(old: Attributes, new: Attributes) -> tuple[Attributes, NDArray[np.bool_]]:
    """The new rows as they are to be stored, and which of them change the old ones."""
    count, joined = old.numbers.shape[0], joined_attributes([old, new])
    before, after = joined.take(slice(count)), joined.take(slice(count, None))
    if sparse.issparse(joined.numbers):
        # A row of sparse numbers is replaced whole, so it takes along the columns not sent.
        sent = {name.rpartition("[")[0] or name for name in new.number_names}
        rest = [(name.rpartition("[")[0] or name) not in sent for name in joined.number_names]
        kept = before.numbers @ sparse.diags_array(np.array(rest, np.float32))
        new = after = replace(
            after, numbers=sparse.csr_array(after.numbers + kept).sorted_indices()
        )
    after = before.updated(np.arange(count), after)
    if isinstance(after.numbers, np.ndarray):
        differ = ((before.numbers != after.numbers) & ~np.isnan(after.numbers)).any(axis=1)
    else:
        differ = np.asarray((abs(before.numbers - after.numbers) > 0).sum(axis=1)) > 0
    for was, now in zip(
        (*before.others, *before.texts), (*after.others, *after.texts), strict=True
    ):
        differ |= was.ne_missing(now).to_numpy()
    return new, np.asarray(differ)


def _names(attributes: Attributes) -> list[str]:
    others = (column.name for column in attributes.filled_others)
    return [*attributes.number_names, *others, *attributes.texts.columns]


def _check_columns(had: list[str], new: Attributes, has_new_nodes: bool, intake: Intake) -> None:
    before, now = dict.fromkeys(had), dict.fromkeys(_names(new))
    added = [name for name in now if name not in before]
    lacking = [name for name in before if name not in now]
    for name in added if sparse.issparse(new.numbers) else added + lacking:
        first = f"{name.rpartition('[')[0]}[0]"
        if name.endswith("]") and first in before and first in now:
            raise InvalidInputError(
                f"The vector {quote(first[:-3])} has another length here than in the graph. Send "
                "the same features, in the same order.",
                code="ragged_features",
            )
    intake.check("features", len(before) + len(added), "The graph")
    if added and before:
        intake.warn("new_columns", f"The graph's earlier nodes have no values for {listed(added)}.")
    if lacking and has_new_nodes:
        intake.warn(
            "missing_values", f"The nodes of these files have no values for {listed(lacking)}."
        )
