"""The folders of TUDataset and OGB, in which each array is a file of bare numbers."""

import re
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.wording import counted, listed
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.readers.archives import Member
from steadygraph.ingest.readers.formats import read_headerless
from steadygraph.ingest.readers.vectors import matrix_of, single
from steadygraph.ingest.table import ENDS, Table, Tables, numbered

_OGB_SPLITS = {"train": "train", "valid": "val", "test": "test"}


@dataclass
class _Folder:
    files: dict[str, Member]
    intake: Intake
    used: set[Member]

    def table(self, key: str) -> Table | None:
        if key not in self.files:
            return None
        self.used.add(self.files[key])
        return read_headerless(*self.files[key], self.intake)

    def whole_numbers(self, key: str) -> NDArray[np.int64] | None:
        if (table := self.table(key)) is None:
            return None
        numbers = matrix_of(table)
        if not ((numbers >= 0) & (numbers < 2**40) & (numbers == numbers.round())).all():
            raise _wrong(f"{table.title} must hold whole numbers of 0 or more.")
        return numbers.astype(np.int64)


def read_benchmark_folder(
    members: list[Member], intake: Intake
) -> tuple[Tables, list[Member]] | None:
    """The graph and the files that are no part of it, if the files are named as in either."""
    names = [name for _, name in members]
    prefixes = [name.removesuffix("A.txt") for name in names if name.endswith("_A.txt")]
    stems = {re.sub(r"\.csv$", "", member[1]): member for member in reversed(members)}
    if len(prefixes) == 1 and any(re.search(r"_(graph|node)_\w+\.txt$", name) for name in names):
        files = {m[1].removeprefix(prefixes[0]).removesuffix(".txt"): m for m in members}
        folder = _Folder(files, intake, set())
        tables = _tudataset(folder)
    elif "edge" in stems and {"num-node-list", "num-node-dict", "node-feat"} & set(stems):
        if "num-node-dict" in stems:
            raise _wrong(
                "This OGB folder has several types of node. Send a table for each type of node "
                "and edge, or load it as HeteroData and upload that with the client."
            )
        folder = _Folder(stems, intake, set())
        tables = _ogb(folder)
    else:
        return None
    return tables, [member for member in members if member not in folder.used]


def _tudataset(folder: _Folder) -> Tables:
    """Nodes count from 1. Its many small graphs become the components of one."""
    edges = _edges(folder, "A", "edge_attributes", type="edge_labels")
    graphs = folder.table("graph_indicator")
    count = None if graphs is None else graphs.height
    nodes = _nodes(folder, 1, count, "node_attributes", label="node_labels")
    if graphs is not None:
        note = "Left out: it says which of the small graphs a node belongs to."
        folder.intake.record(graphs, "graph_indicator", "ignored", note=note)
    return Tables(nodes, [edges])


def _ogb(folder: _Folder) -> Tables:
    edges = _edges(folder, "edge", "edge-feat", type="edge_reltype", time="edge_year")
    sizes, edge_counts = (folder.whole_numbers(f"num-{kind}-list") for kind in ("node", "edge"))
    if sizes is not None and len(sizes) > 1:  # Each graph numbers its nodes from 0.
        counts = np.zeros(0, np.int64) if edge_counts is None else edge_counts[:, 0]
        if len(counts) != len(sizes) or counts.sum() != edges.height:
            raise _wrong("num-edge-list.csv must count the edges of each graph.")
        offsets = np.repeat(sizes[:, 0].cumsum() - sizes[:, 0], counts)
        ends = [edges.frame[end].cast(pl.Int64, strict=False) + offsets for end in ENDS]
        edges = replace(edges, frame=edges.frame.with_columns(ends))
    count = None if sizes is None else int(sizes[:, 0].sum())
    nodes = _nodes(folder, 0, count, "node-feat", label="node-label", time="node_year")
    # With several graphs, the split lists graphs.
    if nodes and (sizes is None or len(sizes) == 1) and "train" in folder.files:
        split = pl.Series("split", dtype=pl.String).clear(nodes[0].height)
        for key, name in _OGB_SPLITS.items():
            if (rows := folder.whole_numbers(key)) is not None:
                if rows.max(initial=0) >= len(split):
                    raise _wrong(f"{key}.csv names node {rows.max()}, of {len(split):,} nodes.")
                split = split.scatter(np.unique(rows), name)
        nodes = [replace(nodes[0], frame=nodes[0].frame.with_columns(split))]
    return Tables(nodes, [edges])


def _edges(folder: _Folder, key: str, attributes: str, **roles: str) -> Table:
    edges = folder.table(key)
    if edges is None or edges.frame.width != 2:
        raise _wrong(f"{folder.files[key][1]} must have two columns, the ends of each edge.")
    columns = [column.rename(end) for column, end in zip(edges.frame, ENDS, strict=True)]
    columns += _role_columns(folder, roles, edges.height, "edge")
    if (table := folder.table(attributes)) is not None:
        _check_height(table, edges.height, "edge")
        columns += [column.rename(f"edge_attr[{at}]") for at, column in enumerate(table.frame)]
    return replace(edges, frame=pl.DataFrame(columns), declared=ENDS, headed=True)


def _nodes(
    folder: _Folder, first: int, count: int | None, features: str, **roles: str
) -> list[Table]:
    """Where no file states the `count`, that of the features or the labels gives it."""
    table, vector = folder.table(features), None
    if count is None:
        if (sized := table or folder.table(roles["label"])) is None:
            return []
        count = sized.height
    folder.intake.check("nodes", count, "The folder")
    if table is not None:
        _check_height(table, count, "node")
        vector = single(matrix_of(table))
    ids = pl.int_range(first, first + count, eager=True).rename("id")
    frame = pl.DataFrame([ids, *_role_columns(folder, roles, count, "node")])
    declared = {"id": "id"} | ({"classes": "label"} if "label" in frame else {})
    title = table.title if table else "the folder"
    return [Table(frame, title, numbered("line"), declared, vector)]


def _role_columns(folder: _Folder, roles: dict[str, str], count: int, noun: str) -> list[pl.Series]:
    columns = []
    for role, key in roles.items():
        if (table := folder.table(key)) is not None:
            _check_height(table, count, noun)
            if (several := table.frame.width > 1) and role != "label":
                raise _wrong(f"{table.title} must have one column; it has {listed(table.names)}.")
            columns.append(pl.Series(role, matrix_of(table) if several else table.frame[:, 0]))
    return columns


def _check_height(table: Table, count: int, noun: str) -> None:
    if table.height != count:
        lines = counted(table.height, "line")
        raise _wrong(f"{table.title} has {lines} for {counted(count, noun)}.")


def _wrong(problem: str) -> InvalidInputError:
    return InvalidInputError(problem, code="wrong_files")
