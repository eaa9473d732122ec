"""How far each column moves the scores of some nodes, all in one call of each estimator.

Trees give their exact Shapley values. A network scores each node among typical contacts, and again
with some fields at their typical values. An ensemble adds its members' logits, so it adds their
effects with the same weights. So does β, between the ensemble and the trees that read only a node's
surroundings.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from steadygraph.models.estimators.batch import Batch, Floats, Nodes
from steadygraph.models.estimators.trees import Trees
from steadygraph.models.review.fields import Fields, Row
from steadygraph.models.serving.classifier import Classifier
from steadygraph.models.serving.rows import Positions, Reals

MOST_VARIANTS = 48
_TRIED_ALONE = 32
"""So many of a node's fields, the most unusual. The others go in a bundle for each finding."""


class Scored(NamedTuple):
    """A node as the model read it, and what came out."""

    node: int
    id: str
    type: str | None
    row: Row
    logits: Floats
    neighbours: Positions
    guarded: bool


class Effects(NamedTuple):
    """In log-odds, with a row for each node."""

    fields: Reals
    contacts: Reals
    """What a network makes of its real contacts, against typical ones."""
    jointly: Reals
    """What a network makes of several fields together."""
    beta: Reals


def effects_of(
    classifier: Classifier,
    fields: Fields,
    nodes: Sequence[Scored],
    typical: Sequence[Row],
    slopes: Reals,
) -> Effects:
    """`slopes` lead from each node's logits to the log-odds that are explained."""
    count, estimator = len(nodes), classifier.estimator
    table, ids = (
        np.stack([each.row.table for each in nodes]),
        pl.Series([each.id for each in nodes]),
    )
    # The last two columns are the joint effect, and the baseline.
    parts, networks = np.zeros((count, fields.count + 2)), []

    def by_field(values: Floats, columns: Positions | slice, some: Positions) -> Reals:
        found, places = (
            np.zeros((len(some), parts.shape[1])),
            np.append(fields.of_table[columns], -1),
        )
        np.add.at(found.T, places, np.einsum("nkc,nk->cn", values, slopes[some]))
        return found

    for member, weight in zip(estimator.members, estimator.weights, strict=True):
        if not isinstance(member, Trees):
            networks.append((member, weight))
            continue
        folds = member.forest_of(ids)
        for fold in np.unique(folds):
            some = np.flatnonzero(folds == fold)
            values = member.forests[fold].contributions(table[some])
            parts[some] += weight * by_field(values, slice(None), some)
    if networks:
        reads = {bool(member.readers) for member, _ in networks}
        gaps = np.stack(
            [
                _gaps(fields, each.row, usual, reads)
                for each, usual in zip(nodes, typical, strict=True)
            ]
        )
        bundles = [_bundles(fields, own) for own in gaps]
        batch, starts = _variants(fields, nodes, typical, bundles)
        logits = np.sum([weight * each.estimate(batch).logits for each, weight in networks], axis=0)
        for at, (start, own) in enumerate(zip(starts, bundles, strict=True)):
            odds, moved = (
                logits[start : start + own.max() + 3] @ slopes[at],
                np.flatnonzero(own >= 0),
            )
            falls, sizes = odds[0] - odds[2:], np.bincount(own[moved], gaps[at, moved])
            parts[at, moved] += falls[own[moved]] * gaps[at, moved] / sizes[own[moved]]
            parts[at, -2:] += odds[0] - odds[1] - falls.sum(), odds[1]
    beta = np.zeros(count)
    if (trust := classifier.trust) is not None:
        beta, around = trust.opinions(table)[:, 0].astype(np.float64), trust.likeness.around
        instead = by_field(trust.fallback.contributions(table[:, around]), around, np.arange(count))
        parts += beta[:, None] * (instead - parts)
    real = (np.stack([each.logits for each in nodes]) * slopes).sum(axis=1)
    contacts = (real - parts.sum(axis=1)) * bool(networks)
    return Effects(parts[:, :-2], contacts, parts[:, -2], beta)


def _gaps(fields: Fields, row: Row, typical: Row, reads_table: set[bool]) -> Reals:
    """How far each field that a network reads is from the typical."""
    gaps = np.zeros(fields.count)
    if False in reads_table:
        gaps += np.bincount(fields.of_x, np.abs(row.x - typical.x), fields.count)
    if True in reads_table:
        apart = np.isnan(row.table) != np.isnan(typical.table)
        sizes = np.nan_to_num(np.abs(row.table - typical.table) / typical.spread) + apart
        gaps += np.bincount(fields.of_table, sizes, fields.count)
    return gaps


def _bundles(fields: Fields, gaps: Reals) -> Positions:
    """The variant in which each field is made typical, or -1 if it is so already."""
    keys, bundles = fields.kinds.copy(), np.full(len(gaps), -1)
    alone = np.argsort(-gaps, kind="stable")[:_TRIED_ALONE]
    keys[alone] = -1 - alone
    bundles[gaps > 0] = np.unique(keys[gaps > 0], return_inverse=True)[1]
    return bundles


def _variants(
    fields: Fields, nodes: Sequence[Scored], typical: Sequence[Row], bundles: list[Positions]
) -> tuple[Batch, Positions]:
    """For each node: itself, a typical node, and itself with each bundle typical. All hear
    from one more typical node, by an edge that weighs as much as the node has contacts."""
    xs, tables, sizes = [], [], np.array([own.max() + 4 for own in bundles])
    for each, usual, own in zip(nodes, typical, bundles, strict=True):
        x, table = (np.tile(cells, (own.max() + 4, 1)) for cells in (each.row.x, each.row.table))
        for rows, places, cells in (
            (x, fields.of_x, usual.x),
            (table, fields.of_table, usual.table),
        ):
            rows[1], rows[-1] = cells, cells
            np.copyto(rows[2:-1], cells, where=own[places] == np.arange(own.max() + 1)[:, None])
        xs.append(x)
        tables.append(table)
    ends, count = np.cumsum(sizes), int(sizes.sum())
    senders = np.repeat(ends - 1, sizes)
    senders[ends - 1] = ends - sizes + 1
    weights = np.repeat(np.array([len(each.neighbours) for each in nodes], np.float32), sizes)
    adjacency = sparse.csr_array((weights, (np.arange(count), senders)), shape=(count, count))
    adjacency.eliminate_zeros()
    guarded = np.repeat([each.guarded for each in nodes], sizes)
    guarded[ends - 1] = guarded[ends - sizes + 1] = False
    x, table = np.vstack(xs), np.vstack(tables)
    x = sparse.csr_array(x) if fields.is_sparse else x
    made = Nodes(pl.repeat("", count, eager=True), x, table if table.shape[1] else None, guarded)
    return Batch(made, adjacency), ends - sizes
