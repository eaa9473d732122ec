"""Labels that reviewers give after a graph is stored."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.graph import TRAIN, UNLABELLED, Graph
from steadygraph.graphs.wording import counted, listed, quote

POSITIVE, NEGATIVE = "positive", "negative"

Log = Iterable[Sequence[Any]]
"""Entries that start with a node's id and its class, or None for a withdrawal."""


def standing(log: Log) -> dict[str, str]:
    """The verdict that counts on each node."""
    last = {entry[0]: entry[1] for entry in log}
    return {node: label for node, label in last.items() if label is not None}


def allowed_classes(own: Sequence[str]) -> list[str]:
    """A graph that knows only what it looks for gains a class for everything else."""
    return [*own, POSITIVE if own[0] == NEGATIVE else NEGATIVE] if len(own) == 1 else list(own)


def check_classes(own: Sequence[str], earlier: Log, added: Log) -> None:
    """On a graph without labels, the verdicts themselves name up to two classes."""
    added = list(added)
    names = dict.fromkeys(entry[1] for entry in added if entry[1] is not None)
    if own:
        allowed = allowed_classes(own)
        advice = f"Its classes are {listed(allowed, 20)}, and null withdraws a verdict."
    else:
        named = dict.fromkeys(standing([*earlier, *added]).values())
        spellings = {name.casefold().strip(): name for name in reversed(named) if name.strip()}
        allowed = [name for name in named if name in spellings.values()][:2]
        names = {name: None for name in names if name in named}
        advice = "It has no labels, so verdicts name its two classes"
        advice += f"; so far {listed(allowed)}." if allowed else f", such as {POSITIVE!r}."
    if unknown := [name for name in names if name not in allowed]:
        raise InvalidInputError(
            f"The graph has no class {listed(unknown)}. {advice} No verdict was stored.",
            code="unknown_class",
        )


def check_nodes(graph: Graph, ids: Sequence[str], graph_name: str) -> None:
    """`graph_name` helps to notice verdicts that were meant for another graph."""
    wanted = list(dict.fromkeys(ids))
    known = positions_of(graph, [node for node in wanted if _is_text(node)])
    if unknown := [node for node in wanted if node not in known]:
        advice = (
            "Check that this is the right graph, and its latest version."
            if known
            else f"Is this the right graph? Its ids look like {listed(graph.ids.head(3))}."
        )
        raise InvalidInputError(
            f"Graph {quote(graph_name)} lacks {counted(len(unknown), 'node')} of the "
            f"{len(wanted):,} named: {listed(unknown)}. {advice} No verdict was stored.",
            code="unknown_node",
        )


def with_verdicts(
    graph: Graph, verdicts: Mapping[str, str], inclusion: Mapping[str, float] | None = None
) -> Graph:
    """The graph as a job sees it. New classes come last, so that `first_labels` keeps its sense."""
    if not (verdicts and (positions := positions_of(graph, list(verdicts)))):
        return graph
    classes = (*graph.classes, *sorted({verdicts[node] for node in positions} - {*graph.classes}))
    codes = {name: code for code, name in enumerate(classes)}
    nodes = list(positions.values())
    labels = np.array(graph.labels)
    labels[nodes] = [codes[verdicts[node]] for node in positions]
    split = graph.split
    if split is not None:
        split = np.where((graph.labels == UNLABELLED) & (labels != UNLABELLED), TRAIN, split)
    chances: NDArray[np.float32] | None = None
    if inclusion:
        chances = np.full(graph.node_count, np.nan, np.float32)
        chances[nodes] = [inclusion.get(node, np.nan) for node in positions]
    return replace(
        graph,
        labels=labels,
        classes=classes,
        split=split,
        first_labels=graph.labels if graph.first_labels is None else graph.first_labels,
        inclusion=chances,
    )


def positions_of(graph: Graph, ids: list[str]) -> dict[str, int]:
    found = graph.ids.is_in(pl.Series(ids, dtype=pl.String).implode()).arg_true()
    return dict(zip(graph.ids.gather(found), found, strict=True))


def _is_text(node: str) -> bool:
    """JSON can hold a lone surrogate, which no id does."""
    return node.encode(errors="replace").decode() == node
