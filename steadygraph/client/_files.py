"""Turns what a Python user has in hand into the files of an upload."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from steadygraph.client._convert import as_ids, comes_from, is_frame, to_json
from steadygraph.errors import InvalidInputError


class FormPart(NamedTuple):
    field: str
    name: str
    """The file name that the service sees, which names a type of node or edge."""
    path: Path


def as_parts(sources: Mapping[str, Any], folder: Path) -> list[FormPart]:
    """Form fields with their files. What is no file yet is written into `folder`."""
    parts: list[FormPart] = []
    for field, source in sources.items():
        for part, name, table in () if source is None else _tables(field, source):
            if isinstance(table, str | os.PathLike):
                if not (path := Path(table)).is_file():
                    raise InvalidInputError(f"There is no file at {table}.", code="no_such_file")
            else:
                path = _write(table, folder / str(len(parts)))
                name = name or part
            parts.append(
                FormPart(part, path.name if name is None else f"{name}{path.suffix}", path)
            )
    return parts


def _tables(field: str, source: Any) -> Iterator[tuple[str, str | None, Any]]:
    """Each table's form field, its name if it has one, and its content."""
    if comes_from(source, "torch_geometric") and hasattr(source, "edge_types"):
        from steadygraph.ingest.pyg import typed_tables

        yield from typed_tables(source)
    elif isinstance(source, Mapping) and source and all(map(_is_table, source.values())):
        yield from ((field, str(name), table) for name, table in source.items())
    elif isinstance(source, list | tuple) and _are_tables(source, field):
        for number, table in enumerate(source, 1):
            yield field, f"{field} {number}" if is_frame(table) else None, table
    elif field == "labels" and not (is_frame(source) or isinstance(source, str | os.PathLike)):
        yield field, None, _label_records(source)
    else:
        yield field, None, source


def is_file(value: Any) -> bool:
    """Whether it is a path, or text that names a file and so is no id."""
    # Unlike Path.is_file, this takes any text, such as an id that is too long for a file name.
    names_one = isinstance(value, str) and os.path.isfile(value)  # noqa: PTH113
    return names_one or isinstance(value, os.PathLike)


def _is_table(value: Any) -> bool:
    return is_file(value) or is_frame(value)


def _are_tables(values: list[Any] | tuple[Any, ...], field: str) -> bool:
    """Among labels, text that names no file is an id. Elsewhere it is a misspelt path."""
    return bool(values) and all(
        _is_table(value) or (isinstance(value, str) and field != "labels") for value in values
    )


def _label_records(labels: Any) -> list[dict[str, Any]]:
    if isinstance(labels, Mapping):
        return [{"id": node, "label": label} for node, label in labels.items()]
    if isinstance(labels, list) and all(isinstance(record, dict) for record in labels):
        return labels
    # A pandas series holds ids, unless its index does.
    if comes_from(labels, "pandas") and hasattr(labels, "index"):
        index = labels.index
        if index.name is not None or index.dtype.kind not in "iu":
            return _label_records(labels.dropna().to_dict())
    return [{"id": node} for node in as_ids(labels)]


def _write(source: Any, stem: Path) -> Path:
    if is_frame(source) and comes_from(source, "polars"):
        source.lazy().collect().write_parquet(path := stem.with_suffix(".parquet"))
    elif is_frame(source):
        path = _write_pandas(source, stem)
    elif comes_from(source, "torch_geometric"):
        from steadygraph.ingest.pyg import write_data_as_npz

        write_data_as_npz(source, path := stem.with_suffix(".npz"))
    elif comes_from(source, "networkx"):
        (path := stem.with_suffix(".json")).write_bytes(to_json(_node_link(source)))
    elif isinstance(source, dict | list):
        (path := stem.with_suffix(".json")).write_bytes(to_json(source))
    else:
        raise InvalidInputError(
            f"Cannot upload a {type(source).__name__}. Pass a path, a pandas or Polars frame, "
            "a networkx graph, a PyG Data or a dict of nodes and edges."
        )
    return path


def _write_pandas(frame: Any, stem: Path) -> Path:
    try:
        frame.rename(columns=str).to_parquet(path := stem.with_suffix(".parquet"), index=True)
    except (ImportError, NotImplementedError, OverflowError, TypeError, ValueError):
        # Parquet needs PyArrow, and cannot hold a column of mixed types. The service reads text.
        frame.to_csv(path := stem.with_suffix(".csv"))
    return path


def _node_link(graph: Any) -> dict[str, Any]:
    nodes = []
    for node, attributes in graph.nodes(data=True):
        record = {**attributes, "id": str(node)}
        if "id" in attributes:
            record["id_attribute"] = attributes["id"]
        nodes.append(record)
    edges = [
        {**attributes, "source": str(source), "target": str(target)}
        for source, target, attributes in graph.edges(data=True)
    ]
    return {"directed": graph.is_directed(), "nodes": nodes, "edges": edges}
