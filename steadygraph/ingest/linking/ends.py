"""The ends of the edges, as positions among the nodes."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.cells import clean, is_plain
from steadygraph.graphs.chunks import gathered
from steadygraph.graphs.wording import counted, listed, quote
from steadygraph.ingest.columns.ids import (
    id_text,
    in_one_spelling,
    locate,
    shapes_of,
    without_float_points,
)
from steadygraph.ingest.columns.lookup import encoded
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.linking.node_ids import check_id_column
from steadygraph.ingest.table import Table

Positions = NDArray[np.int32]
_SAMPLE = 100_000
_NULL_WORDS = ("NULL", "null", "\\N", "NaN", "nan", "None", "NA", "N/A", "#N/A", "<NA>")


@dataclass(frozen=True)
class Ends:
    """An edge table. Each pair holds something of the sources, and then of the targets."""

    table: Table
    columns: tuple[str, str]
    names: list[pl.Series]
    """The ids that each end uses. Most are there once, however many rows have them."""
    codes: list[Positions]
    """Each row's position in `names`."""

    @classmethod
    def of(cls, table: Table, columns: tuple[str, str]) -> Self:
        def read(name: str, role: str) -> tuple[pl.Series, Positions]:
            distinct, codes = encoded(table.frame[name])
            try:
                return id_text(replace(table, frame=distinct.to_frame()), name, role), codes
            except InvalidInputError:  # the whole column knows the line
                return id_text(table, name, role), np.arange(table.height, dtype=np.int32)

        with ThreadPoolExecutor(2) as pool:
            names, codes = zip(*pool.map(read, columns, ("source", "target")), strict=True)
        return cls(table, columns, list(names), list(codes))

    def name_at(self, end: int, row: int) -> str:
        return str(self.names[end][int(self.codes[end][row])])

    def without_first_row(self) -> Self:
        table = self.table.take(np.arange(1, self.table.height))
        names = [
            names.gather(codes[1:]) for names, codes in zip(self.names, self.codes, strict=True)
        ]
        return replace(
            self, table=table, names=names, codes=[np.arange(table.height, dtype=np.int32)] * 2
        )


def without_blank_ends(table: Table, columns: tuple[str, str], intake: Intake) -> Table:
    ends = [table.frame[name] for name in columns]
    if intake.options.unknown_nodes != "drop" or not all(map(is_plain, ends)):
        return table
    if (blank := clean(ends[0]).is_null() | clean(ends[1]).is_null()).any():
        count, first = counted(int(blank.sum()), "edge"), table.where(blank.arg_true()[0])
        intake.warn("unknown_nodes", f"Dropped {count} with a blank end, the first on {first}.")
    return table.keep(~blank)


def locate_ends(
    edges: list[Ends],
    ids: pl.Series,
    nodes: tuple[Table, pl.Series] | None,
    open_prefixes: list[str],
    intake: Intake,
) -> tuple[list[tuple[Ends, list[Positions]]], pl.Series]:
    """Each table with its two ends, -1 where a row is to be dropped; and the ids of the nodes to
    create, which follow `ids`. `nodes` is the table that lists some of those, and its own."""
    found = [_look_up(ends, ids, nodes, open_prefixes, intake) for ends in edges]
    wanted = [new for _, _, news in found for _, new in news]
    everyone = pl.concat([ids.clear(), *(new.rename(ids.name) for new in wanted)])
    created, places = in_order_with_places(in_one_spelling(everyone))
    if len(nulls := created.filter(created.is_in(_NULL_WORDS))):
        intake.warn(
            "doubtful_id",
            f"{listed(nulls)} in {edges[0].table.title} is read as a node. If it means 'no value', "
            "set unknown_nodes=drop: those rows join nodes that have nothing in common.",
        )
    located = []
    for ends, positions, news in found:
        for end, (rows, new) in zip(positions, news, strict=True):
            end[rows], places = len(ids) + places[: len(new)], places[len(new) :]
        located.append(
            (ends, [gathered(end, codes) for end, codes in zip(positions, ends.codes, strict=True)])
        )
    return located, created


def natural_keys(ids: pl.Series) -> pl.DataFrame:
    """Sorted by these, ids do not depend on the order of the edges, and 2 comes before 10."""
    number = ids.cast(pl.Int64, strict=False)
    return pl.DataFrame({"text": number.is_null(), "number": number.fill_null(0), "id": ids})


def in_order_with_places(names: pl.Series) -> tuple[pl.Series, Positions]:
    distinct, codes = encoded(names)
    keys = natural_keys(distinct)
    if keys["text"].all():
        order = distinct.arg_sort().to_numpy()
    else:
        order = keys.select(pl.arg_sort_by(keys.columns)).to_series().to_numpy()
    places = np.empty(len(order), np.int32)
    places[order] = np.arange(len(order))
    return distinct.gather(order).rechunk(), places[codes]


def _look_up(
    ends: Ends,
    ids: pl.Series,
    nodes: tuple[Table, pl.Series] | None,
    open_prefixes: list[str],
    intake: Intake,
) -> tuple[Ends, list[Positions], list[tuple[NDArray[np.intp], pl.Series]]]:
    """Where each of the names is among `ids`; and for each end, which to create, and as what."""
    table, policy = ends.table, intake.options.unknown_nodes
    # Both ends at once, as most of the time goes into going through `ids`.
    both = pl.concat([names.rename("id") for names in ends.names])
    positions = np.split(locate(both, ids), [len(ends.names[0])])
    for names, places in zip(ends.names, positions, strict=True):
        short = names.str.contains("e+", literal=True).to_numpy() & (places >= 0)
        without_float_points(names.filter(short), table, intake)  # It warns of 1e+05 for 100000.
    unknown = [places < 0 for places in positions]
    no_value = _NULL_WORDS if policy == "drop" else ()
    strange = [
        absent & (~_begin_with(names, open_prefixes) | names.is_in(no_value).to_numpy())
        for names, absent in zip(ends.names, unknown, strict=True)
    ]
    if any(map(np.any, strange)):
        rows = np.stack([odd[codes] for odd, codes in zip(strange, ends.codes, strict=True)])
        if _is_header(ends, rows, ids, intake):
            return _look_up(ends.without_first_row(), ids, nodes, open_prefixes, intake)
        if nodes is not None and not intake.appending:
            step = max(1, table.height // _SAMPLE)
            columns = (table.frame[name].gather_every(step) for name in ends.columns)
            sample = pl.concat([column.cast(pl.String).rename("id") for column in columns])
            check_id_column(nodes[0], nodes[1], sample, intake)
        holder = "the graph" if nodes is None or intake.appending else nodes[0].title
        _report_unknown(ends, rows, ids, holder, intake)
    news = []
    for names, absent, odd in zip(ends.names, unknown, strange, strict=True):
        chosen = np.flatnonzero(absent & ~odd if policy == "drop" else absent)
        news.append((chosen, without_float_points(names.gather(chosen), table, intake)))
    return ends, positions, news


def _begin_with(names: pl.Series, prefixes: list[str]) -> NDArray[np.bool_]:
    found = np.full(len(names), "" in prefixes)
    for prefix in filter(None, prefixes):
        found |= names.str.starts_with(prefix).to_numpy()
    return found


def _is_header(ends: Ends, unknown: NDArray[np.bool_], ids: pl.Series, intake: Intake) -> bool:
    """Whether only the first row is unknown, and unlike the ids. pandas' header is 0 and 1."""
    table = ends.table
    guessed = not table.headed and intake.options.header is None
    if not (guessed and table.height > 1 and unknown[:, 0].all() and not unknown[:, 1:].any()):
        return False
    top = pl.Series([ends.name_at(0, 0), ends.name_at(1, 0)])
    alike = shapes_of(top).is_in(shapes_of(ids.head(1000)).implode()).all()
    return not alike or list(top) == ["0", "1"]


def _report_unknown(
    ends: Ends, unknown: NDArray[np.bool_], ids: pl.Series, holder: str, intake: Intake
) -> None:
    parts = zip(ends.names, ends.codes, unknown, strict=True)
    names = pl.concat([names.gather(codes[rows]).rename("id") for names, codes, rows in parts])
    names, affected = names.unique(maintain_order=True), unknown.any(axis=0)
    count, policy = counted(int(affected.sum()), "edge"), intake.options.unknown_nodes
    if policy == "error":
        row = int(affected.argmax())
        first = ends.name_at(int(unknown[:, row].argmax()), row)
        raise InvalidInputError(
            f"The end {quote(first)} on {ends.table.where(row)} is not among the nodes of "
            f"{holder}{near_miss(first, ids)}. In all, {count} with "
            f"{counted(len(names), 'unknown id')}. Add the nodes, or set unknown_nodes=drop "
            "or unknown_nodes=create.",
            code="unknown_node",
        )
    done = (
        f"Dropped {count} to unknown nodes"
        if policy == "drop"
        else f"Created {counted(len(names), 'node')} that only edges name"
    )
    intake.warn("unknown_nodes", f"{done}, such as {listed(names.head(3))}.")


def near_miss(name: str, ids: pl.Series) -> str:
    alike = ids.filter(
        ids.str.to_lowercase().str.strip_chars_start("0") == name.lower().lstrip("0")
    )
    return f" (ids must match exactly, and there is {quote(alike[0])})" if len(alike) else ""


def checked_positions(
    table: Table, columns: tuple[str, str], count: int, intake: Intake
) -> list[Positions]:
    """Ends that are row numbers of the node table."""
    first = intake.options.first_row or 0
    ends = np.stack([table.frame[name].to_numpy() for name in columns])
    outside = (ends < first) | (ends >= count + first)
    if outside.any():
        if intake.options.unknown_nodes != "drop":
            end = int(outside.any(axis=1).argmax())
            problem = (
                f", an unknown node: there are {count:,}, numbered from {first}. Correct it, or "
                "set first_row or unknown_nodes=drop."
            )
            column = table.frame[columns[end]]
            raise table.refuse(column, pl.Series(outside[end]), problem, "unknown_node")
        dropped = counted(int(outside.any(axis=0).sum()), "edge")
        intake.warn("unknown_nodes", f"Dropped {dropped} to nodes that do not exist.")
    positions = ends.astype(np.int32) - np.int32(first)
    positions[outside] = -1
    return list(positions)
