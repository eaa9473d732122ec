"""What the commands print. Users' text is never read as markup or terminal control codes."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from steadygraph.schemas.common import Message
from steadygraph.schemas.graphs import GraphInfo
from steadygraph.schemas.jobs import Job
from steadygraph.schemas.results import JobResult

_PIPE_WIDTH = 200


def say(message: str) -> None:
    print(_printable(message), flush=True)


def complain(level: str, message: str) -> None:
    line = Text.assemble(
        (f"{level}: ", "red" if level == "error" else "yellow"), _printable(message)
    )
    Console(stderr=True, soft_wrap=True).print(line)


def show_json(content: Any) -> None:
    print(json.dumps(content, indent=2, default=lambda model: model.model_dump(mode="json")))


def show_graph(graph: GraphInfo) -> None:
    profile = graph.profile
    say(
        f"Graph {graph.id or '(not stored)'}: {profile.nodes:,} nodes, {profile.edges:,} edges, "
        f"{profile.features:,} features, {profile.labelled:,} labels "
        f"in {len(profile.classes):,} classes"
    )
    show_warnings(graph.warnings)


def show_warnings(warnings: Iterable[Message]) -> None:
    for warning in warnings:
        complain("warning", warning.message)


def show_job(job: Job) -> None:
    model = f", model {job.model_id}" if job.model_id else ""
    say(f"Job {job.id}: {job.status}{model}")


def show_result(result: JobResult) -> None:
    say(f"Computed in {result.timing.train_seconds:.1f} s on {result.timing.device}")
    show_warnings(result.warnings)
    if result.metrics is not None:
        _show_table(
            ("split", "nodes", "accuracy", "macro F1", "AUROC", "AUPRC"),
            (
                (split, scored.nodes, scored.accuracy, scored.macro_f1, scored.auroc, scored.auprc)
                for split, scored in result.metrics
                if scored is not None
            ),
        )


def show_jobs(jobs: Sequence[Job]) -> None:
    _show_table(
        ("id", "kind", "model", "status", "done", "submitted (UTC)", "note"),
        (
            (
                job.id,
                job.kind,
                job.config.model if job.kind == "train" else None,
                job.status,
                f"{job.progress.fraction:.0%}",
                f"{job.created_at:%Y-%m-%d %H:%M}",
                job.error.message if job.error else job.waiting_reason or job.name,
            )
            for job in jobs
        ),
    )


def show_nodes(rows: Sequence[dict[str, Any]]) -> None:
    _show_table(
        ("id", "score", "flagged", "label", "prediction", "why"),
        (
            (
                row["id"],
                row["anomaly_score"],
                "yes" if row["flagged"] else None,
                row["label"],
                row["prediction"],
                " ".join(row["reasons"] or []),
            )
            for row in rows
        ),
    )


def _show_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    table = Table(box=box.SIMPLE_HEAD)
    for title in header:
        # Ids get copied into the next command, so they stay on one line.
        table.add_column(title, overflow="fold", no_wrap=title == "id")
    for row in rows:
        table.add_row(*map(_cell, row))
    Console(width=None if Console().is_terminal else _PIPE_WIDTH).print(table)


def _cell(value: Any) -> Text:
    if isinstance(value, float):
        return Text(f"{value:.3f}")
    return Text("" if value is None else _printable(str(value)))


def _printable(text: str) -> str:
    return "".join(sign if sign.isprintable() else ascii(sign)[1:-1] for sign in text)
