"""Which of the best-known entities a node is tied to, one or two steps away: an app, a venue.

A model keeps their ids, and so learns what each one means.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadygraph.models.features.columns import Column, Topic
from steadygraph.models.features.edge_lists import (
    EdgeLists,
    Excerpt,
    Positions,
    excerpt_of,
    lengths_at,
)
from steadygraph.models.features.layout import Times, marking
from steadygraph.models.kernels.jit import Floats

NOWHERE = -2
"""The position of a hub that a graph lacks. A blank cell has -1."""
MOST_HUBS = 24
_MOST_MARKS = 8
_FEWEST_NODES, _LEAST_SHARE = 20, 0.004
_MOST_PASSED = 16
"""The second step passes only through partners with so few edges, such as a paper."""


class Hub(NamedTuple):
    id: str
    steps: Literal[1, 2]


def commonest(reached: Positions, nodes: int, of_rare: Positions, rare: int) -> list[int]:
    """Of the entities that so many `nodes` have `reached`: the commonest, and those that mark
    the `rare` ones."""
    entities, counts = np.unique(reached, return_counts=True)
    common = np.flatnonzero(counts >= max(_FEWEST_NODES, _LEAST_SHARE * nodes))
    common = common[np.argsort(-counts[common], kind="stable")][:MOST_HUBS].tolist()
    of_rare = np.sort(of_rare)
    theirs = of_rare.searchsorted(entities, "right") - of_rare.searchsorted(entities)
    marks = [at for at in marking(theirs, counts * rare / max(nodes, 1)) if at not in common]
    return [int(entities[at]) for at in (*common, *marks[:_MOST_MARKS])]


def positions_of(names: Sequence[str], ids: pl.Series) -> Positions:
    found = ids.is_in(list(names)).arg_true() if names else pl.Series([], dtype=pl.UInt32)
    places = dict(zip(ids.gather(found), found, strict=True))
    return np.array([places.get(name, NOWHERE) for name in names], np.int64)


def walks(edges: EdgeLists, excerpt: Excerpt, cutoffs: Times) -> list[tuple[Positions, Positions]]:
    """For one step and for two: each walk's start, as a place in the excerpt, and its end."""
    others, owners = edges.other[excerpt.entries].astype(np.int64), excerpt.owner.astype(np.int64)
    lengths = lengths_at(edges, others, cutoffs[owners])
    further = excerpt_of(edges, others, np.where(lengths <= _MOST_PASSED, lengths, 0))
    return [
        (owners, others),
        (owners[further.owner], edges.other[further.entries].astype(np.int64)),
    ]


def choose_hubs(
    ids: pl.Series, edges: EdgeLists, sample: Excerpt, entities: NDArray[np.bool_], rare: Positions
) -> tuple[Hub, ...]:
    hubs: list[Hub] = []
    if entities.any():
        count, is_rare = len(sample.nodes), np.isin(sample.nodes, rare)
        near, far = walks(edges, sample, np.full(count, np.inf))
        each: tuple[tuple[Literal[1, 2], tuple[Positions, Positions]], ...] = (1, near), (2, far)
        for steps, (starts, ends) in each:
            starts, ends = np.divmod(np.unique((starts << 32 | ends)[entities[ends]]), 2**32)
            chosen = commonest(ends, count, ends[is_rare[starts]], int(is_rare.sum()))
            hubs += [Hub(ids[node], steps) for node in chosen]
    return tuple(hubs)


class Hubs:
    """For each hub, the share of a node's edges that lead there."""

    def __init__(self, hubs: Sequence[Hub]) -> None:
        self._steps = np.array([hub.steps for hub in hubs])
        self.columns = [
            Column(
                f"share of its edges that lead to {hub.id}" + " in two steps" * (hub.steps == 2),
                "neighbours",
                topic=Topic("identity", value=hub.id),
            )
            for hub in hubs
        ]

    def table(self, edges: EdgeLists, excerpt: Excerpt, cutoffs: Times, hubs: Positions) -> Floats:
        """`hubs` are their positions."""
        table = np.zeros((len(excerpt.nodes), len(hubs)), np.float32)
        for steps, (starts, ends) in enumerate(
            walks(edges, excerpt, cutoffs) if len(hubs) else (), 1
        ):
            columns = np.flatnonzero(self._steps == steps)
            columns = columns[hubs[columns].argsort()]
            hit = np.isin(ends, hubs[columns])
            np.add.at(table, (starts[hit], columns[hubs[columns].searchsorted(ends[hit])]), 1)
        return np.asarray(table / np.maximum(excerpt.ends - excerpt.starts, 1)[:, None], np.float32)
