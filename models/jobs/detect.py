"""Anomaly scores for a graph without labels."""

import time
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray

from steadygraph.config.params import Params, required
from steadygraph.graphs.features.transform import Features, FeatureTransform
from steadygraph.graphs.graph import UNLABELLED, Graph
from steadygraph.graphs.node_scores import NodeScores
from steadygraph.models.anomaly.embedding import RowEmbedding, neighbour_mean
from steadygraph.models.anomaly.evidence import Evidence, Floats, sampled_rows
from steadygraph.models.anomaly.feature_blocks import FeatureBlocks
from steadygraph.models.anomaly.guard import Guard
from steadygraph.models.anomaly.linear import squared_lengths
from steadygraph.models.anomaly.scorer import Scorer
from steadygraph.models.anomaly.structure import shared_neighbours
from steadygraph.models.jobs.outcome import Outcome
from steadygraph.models.nn.methods.amp import AdaptiveMessagePassing
from steadygraph.models.nn.ops.blocks import in_blocks, product, rows_of
from steadygraph.models.nn.ops.view import View
from steadygraph.models.training.runtime import Runtime, Step
from steadygraph.schemas.results import JobResult, Timing

_MOST_CLUSTERS = 12
_NODES_FOR_A_CLUSTER = 50


def detect(graph: Graph, params: Params, runtime: Runtime) -> Outcome:
    """AMP runs on the reduced features, and clusters of neighbourhoods stand in for classes."""
    started = time.perf_counter()
    runtime.on_step(Step(0, "reading features"))
    transform = FeatureTransform.fit(graph)
    features = transform.apply(graph)
    embedded = _embed(graph, features, transform)

    runtime.on_step(Step(0.2, "clustering"))
    everyone = np.ones(graph.node_count, bool)
    around = in_blocks(
        lambda rows: product(neighbour_mean(rows_of(graph.adjacency, rows), everyone)[0], embedded),
        graph.node_count,
    )
    centres = _cluster_centres(around[sampled_rows(around)])
    # A node's cluster comes from its neighbours alone, so corrupt nodes do not form their own.
    clusters = np.where(graph.degrees > 0, (around @ centres).argmax(axis=1), UNLABELLED)
    guard = Guard.fit(features, transform, clusters)

    runtime.on_step(Step(0.4, "propagating"))
    del around
    silenced = np.where(guard.check(features)[:, None], 0, embedded)
    smoothed, beta, residual = _propagate(graph, silenced, params, runtime.device)
    runtime.on_step(Step(0.6, "counting triangles"))
    own_logits = embedded @ centres
    evidence = Evidence(
        features,
        graph.adjacency,
        graph.ids,
        own_logits=own_logits,
        logits=smoothed @ centres,
        residual=residual,
        triangles=shared_neighbours(graph.adjacency),
        groups=np.where(clusters == UNLABELLED, own_logits.argmax(axis=1), clusters),
    )

    runtime.on_step(Step(0.8, "scoring"))
    findings = Scorer.fit(evidence, transform, (), guard).score(evidence, params.contamination)
    result = JobResult(
        kind="detect",
        timing=Timing(train_seconds=time.perf_counter() - started, device=runtime.device),
        anomalies=findings.summary(),
        warnings=features.warnings,
    )
    nodes = NodeScores(
        beta=beta,
        residual=residual,
        anomaly_score=findings.anomaly_score,
        flagged=findings.flagged,
        reasons=findings.reasons,
    )
    return Outcome(result, nodes)


def _embed(graph: Graph, features: Features, transform: FeatureTransform) -> Floats:
    sample = Evidence(features, graph.adjacency, graph.ids).sample()
    everyone = np.ones(len(sample.ids), bool)
    embedding = RowEmbedding.fit(
        sample.features.raw, FeatureBlocks.of(transform), sample.adjacency, everyone
    )
    return in_blocks(partial(embedding.embed, features.raw), graph.node_count)


def _cluster_centres(points: Floats) -> Floats:
    """Spherical k-means, as dimensions x clusters. Each start is the point least like the last."""
    count = int(np.clip(len(points) // _NODES_FOR_A_CLUSTER, 2, _MOST_CLUSTERS))
    centres = points[[squared_lengths(points).argmax()]]
    for _ in range(count - 1):
        covered = (points @ _unit(centres).T).max(axis=1)
        centres = np.vstack(
            [centres, points[(squared_lengths(points) - covered * abs(covered)).argmax()]]
        )
    for _ in range(10):
        members = np.eye(count, dtype=np.float32)[(points @ _unit(centres).T).argmax(axis=1)]
        centres = members.T @ points
    return _unit(centres).T


def _unit(rows: Floats) -> Floats:
    unit: Floats = rows / np.sqrt(squared_lengths(rows) + 1e-12)[:, None]
    return unit


def _propagate(
    graph: Graph, embedded: Floats, params: Params, device: str
) -> tuple[NDArray[np.float32], NDArray[np.float32], NDArray[np.float32]]:
    amp = AdaptiveMessagePassing(required(params.steps), required(params.amp_lambda))
    x = embedded.astype(np.float32, copy=False)
    with torch.no_grad():
        outputs = amp(torch.from_numpy(x).to(device), View(x, graph.adjacency, device=device))
    smoothed, beta, residual = (output.cpu().numpy() for output in outputs)
    return smoothed, beta, residual
