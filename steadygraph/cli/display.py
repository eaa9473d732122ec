"""What the commands print. Users' text is never read as markup or terminal control codes."""

import json
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias, TypeVar

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from steadygraph.schemas.common import Message
from steadygraph.schemas.graphs import ColumnReading, GraphInfo
from steadygraph.schemas.jobs import Job
from steadygraph.schemas.models import ModelInfo

_PIPE_WIDTH = 200
_ROLES = {role: role for role in ("id", "time", "amount", "currency", "label")}
_ROLES |= {"entity": "entities", "feature": "features", "ignored": "left out"}
_SHOWN_COLUMNS = 12
_MINUTE = "%Y-%m-%d %H:%M"
_Shown = TypeVar("_Shown")
Row: TypeAlias = dict[str, Any]


def say(message: str) -> None:
    print(_printable(message), flush=True)


def complain(level: str, message: str) -> None:
    line = Text.assemble(
        (f"{level}: ", "red" if level == "error" else "yellow"), _printable(message)
    )
    Console(stderr=True, soft_wrap=True).print(line)


def show_json(content: Any) -> None:
    print(json.dumps(content, indent=2, default=lambda model: model.model_dump(mode="json")))


def show(content: _Shown, for_people: Callable[[_Shown], None], as_json: bool) -> None:
    (show_json if as_json else for_people)(content)


def report(content: Any, message: str, as_json: bool) -> None:
    show(content, lambda _: say(message), as_json)


def rows_of(table: Any) -> list[Row]:
    """The client gives lists where Polars is not installed."""
    return table if isinstance(table, list) else list(table.to_dicts())


def show_graph(graph: GraphInfo) -> None:
    profile = graph.profile
    rows = "" if profile.edge_rows == profile.edges else f" in {profile.edge_rows:,} rows"
    parts = [_counted(profile.nodes, "node"), _counted(profile.edges, "edge") + rows]
    if profile.features:
        parts.append(_counted(profile.features, "feature"))
    classes = f" in {len(profile.classes):,} classes" if len(profile.classes) > 1 else ""
    parts.append(_counted(profile.labelled, "label") + classes)
    if events := profile.events:
        rows_count = profile.node_types[events.noun]
        parts = [
            _counted(rows_count, events.noun),
            f"{profile.nodes - rows_count:,} entities",
            parts[-1],
        ]
    say(f"Graph {graph.id or '(not stored)'}: {', '.join(parts)}")
    if events:
        _show_roles(profile.columns)
    show_warnings(graph.warnings)


def _show_roles(columns: Sequence[ColumnReading]) -> None:
    for role, title in _ROLES.items():
        names = [
            f"{own.name} ({own.distinct:,})" if role == "entity" else own.name
            for own in columns
            if own.role == role
        ]
        if names := list(dict.fromkeys(names)):
            more = f" and {len(names) - _SHOWN_COLUMNS} more" if names[_SHOWN_COLUMNS:] else ""
            say(f"  {title:<10}{', '.join(names[:_SHOWN_COLUMNS])}{more}")


def show_warnings(warnings: Iterable[Message]) -> None:
    for warning in warnings:
        complain("warning", warning.message)


def show_job(job: Job) -> None:
    model = f", model {job.model_id}" if job.model_id else ""
    say(f"Job {job.id}: {job.status}{model}")


def show_jobs(jobs: Sequence[Job]) -> None:
    show_table(
        ("id", "kind", "model", "status", "done", "submitted (UTC)", "note"),
        (
            (
                job.id,
                job.kind,
                job.config.model if job.kind == "train" else None,
                job.status,
                f"{job.progress.fraction:.0%}",
                job.created_at.strftime(_MINUTE),
                job.error.message if job.error else job.waiting_reason or job.name,
            )
            for job in jobs
        ),
    )


def show_graphs(graphs: Sequence[GraphInfo]) -> None:
    show_table(
        ("id", "name", "version", "nodes", "edge rows", "labels", "stored (UTC)", "appended to"),
        (
            (
                graph.id,
                graph.name,
                graph.version,
                graph.profile.nodes,
                graph.profile.edge_rows,
                graph.profile.labelled,
                graph.created_at.strftime(_MINUTE),
                graph.parent_id,
            )
            for graph in graphs
        ),
    )


def show_models(models: Sequence[ModelInfo]) -> None:
    show_table(
        ("id", "name", "job", "model", "classes", "graph", "stored (UTC)"),
        (
            (
                model.id,
                model.name,
                model.job_name,
                model.config.model,
                ", ".join(model.classes) if len(model.classes) <= 4 else len(model.classes),
                model.graph_id,
                model.created_at.strftime(_MINUTE),
            )
            for model in models
        ),
    )


def show_edges(rows: Sequence[Row]) -> None:
    own = ["source", "target"]
    own += [name for name in ("type", "time") if any(row[name] is not None for row in rows)]
    others = list(dict.fromkeys(name for row in rows for name in row["attributes"] or ()))
    cells = ([*map(row.get, own), *map((row["attributes"] or {}).get, others)] for row in rows)
    # As text, so that an amount keeps its digits.
    show_table(
        [*own, *others], ([None if cell is None else str(cell) for cell in row] for row in cells)
    )


def show_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    table = Table(box=box.SIMPLE_HEAD)
    for title in header:
        # Ids get copied into the next command, so they stay on one line.
        table.add_column(_cell(title), overflow="fold", no_wrap=title == "id")
    for row in rows:
        table.add_row(*map(_cell, row))
    Console(width=None if Console().is_terminal else _PIPE_WIDTH).print(table)


def _counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def _cell(value: Any) -> Text:
    if isinstance(value, bool):
        return Text("yes" if value else "")
    if isinstance(value, float):
        return Text(f"{value:.3f}")
    return Text("" if value is None else _printable(str(value)))


def _printable(text: str) -> str:
    return "".join(sign if sign.isprintable() else ascii(sign)[1:-1] for sign in text)
