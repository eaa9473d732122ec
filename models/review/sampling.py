"""Draws a batch to review: a stratified random sample, so that every chance is exactly known."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from steadygraph.models.review.scored import Mask, ScoredGraph
from steadygraph.schemas.review import DrawnBatch, Stratum, SuggestionReason

SMALLEST_BATCH = 10
"""Two draws from each of the five parts."""
_LEAST_DRAWS = 2
_DRAWS_IN_A_CHUNK = 6
_TOP_SHARE = 0.3
_UNCERTAIN_BATCHES = 3
_REMOTE_SHARE = 0.25

Positions = NDArray[np.intp]


@dataclass(frozen=True)
class _Part:
    reason: SuggestionReason
    nodes: Positions
    """The highest priority first."""
    share: float
    """Of the batch, as far as its nodes last."""


def draw(
    scored: ScoredGraph, unlabelled: Mask, size: int, verdicts: int, rng: np.random.Generator
) -> DrawnBatch:
    """`verdicts` is the length of the log that `unlabelled` reflects."""
    priority, alert = scored.suspicion, scored.alert
    if scored.positive_class is None and scored.confidence is not None:
        priority, alert = 1 - scored.confidence.astype(np.float64), np.zeros_like(alert)
    pool = np.flatnonzero(scored.judged & unlabelled)
    pool = pool[np.argsort(-priority[pool], kind="stable")]
    size = min(max(size, SMALLEST_BATCH), len(pool))
    parts = [part for part in _parts(scored, pool, alert, size) if len(part.nodes)]

    strata: list[Stratum] = []
    picks: list[tuple[float, int, int]] = []
    for part, count in zip(parts, _allocate(parts, size), strict=True):
        for chunk, drawn in _chunks(part.nodes, priority[part.nodes], count):
            chosen = rng.choice(chunk, drawn, replace=False).tolist()
            turns = _turns(drawn, rng)
            picks += [(turn, node, len(strata)) for turn, node in zip(turns, chosen, strict=True)]
            is_alert = bool(alert[chunk[0]])
            strata.append(Stratum(reason=part.reason, alert=is_alert, size=len(chunk), drawn=drawn))
    picks.sort()
    nodes = [node for _, node, _ in picks]
    return DrawnBatch(
        verdicts=verdicts,
        types=scored.types,
        strata=strata,
        ids=scored.graph.ids.gather(np.array(nodes, np.intp)).to_list(),
        nodes=nodes,
        stratum_of=[stratum for _, _, stratum in picks],
    )


def _parts(scored: ScoredGraph, pool: Positions, alert: Mask, size: int) -> list[_Part]:
    """No part holds both alerts and others, so that precision can be read off the strata."""
    alerts, others = pool[alert[pool]], pool[~alert[pool]]
    certain = max(round(_TOP_SHARE * size), _LEAST_DRAWS)
    if len(alerts):
        top, alerts = np.split(alerts, [certain])
    else:
        has_risk = scored.positive_class is not None or scored.confidence is None
        top, others = np.split(others, [certain * has_risk])
    uncertain, others = np.split(others, [_UNCERTAIN_BATCHES * size])
    remote = np.zeros(len(others), np.bool_)
    farthest = np.argsort(-scored.remoteness[others], kind="stable")
    remote[farthest[: int(_REMOTE_SHARE * len(others))]] = True
    return [
        _Part("high_risk", top, 1.0),
        _Part("high_risk", alerts, 0.2),
        _Part("uncertain", uncertain, 0.15),
        _Part("unlike_labelled", others[remote], 0.12),
        _Part("random", others[~remote], 0.23),
    ]


def _allocate(parts: list[_Part], size: int) -> list[int]:
    """Each next draw goes to the part that is furthest behind its share."""
    room = np.array([len(part.nodes) for part in parts], np.int64)
    shares = np.array([part.share for part in parts])
    counts = np.minimum(room, _LEAST_DRAWS)
    for _ in range(size - counts.sum()):
        counts[np.argmax(np.where(counts < room, shares / (counts + 0.5), 0))] += 1
    return [int(count) for count in counts]


def _chunks(
    nodes: Positions, priority: NDArray[np.float64], count: int
) -> list[tuple[Positions, int]]:
    """Bands with equal sums of √(p(1 − p)), as Neyman's rule asks, and the draws from each.

    The floor under the root keeps the chances of the nodes that the model is sure of from
    vanishing, since it may be wrong about them.
    """
    draws = [len(some) for some in np.array_split(range(count), count // _DRAWS_IN_A_CHUNK or 1)]
    if count == len(nodes):
        return [(nodes, count)]
    variance = priority * (1 - priority)
    mass = np.cumsum(np.sqrt(np.maximum(variance + variance.mean() / 4, 1e-12)))
    chunks, start, left = [], 0, count
    for drawn in draws:
        left -= drawn
        end = int(np.searchsorted(mass, mass[-1] * (1 - left / count))) + 1
        end = min(max(end, start + drawn), len(nodes) - left) if left else len(nodes)
        chunks.append((nodes[start:end], drawn))
        start = end
    return chunks


def _turns(count: int, rng: np.random.Generator) -> list[float]:
    """When each of a stratum's draws is shown. Every stratum has two turns before any has a
    third, so that the top of a batch is already a sample of them all."""
    turns = np.arange(count) + rng.random(count)
    later = turns[_LEAST_DRAWS:]
    later[:] = _LEAST_DRAWS + (later - _LEAST_DRAWS) / max(len(later), 1)
    return [float(turn) for turn in turns]
