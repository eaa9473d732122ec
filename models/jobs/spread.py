"""The pass in which a classifier reads the table of all nodes, with help from idle workers.

The job's own worker takes the blocks from the first on, and helpers take turns from the last. It
never waits: a block that has not arrived when it gets there is one that it computes itself. So a
helper that is slow, dead or absent needs no handling.
"""

import hashlib
import logging
from dataclasses import replace

import numpy as np
import orjson
from safetensors.numpy import load, save

from steadygraph.config.params import required
from steadygraph.graphs.features.transform import Features
from steadygraph.graphs.graph import Graph
from steadygraph.models.estimators.batch import Batch, Floats, Nodes
from steadygraph.models.estimators.estimator import nested, unnested
from steadygraph.models.evaluation.drift import Moments, watched_moments
from steadygraph.models.features import lazy_table
from steadygraph.models.features.lazy_table import Table, blocks
from steadygraph.models.jobs.head import Inputs
from steadygraph.models.serving.classifier import Classifier
from steadygraph.models.tasks.examples import Examples, Mask
from steadygraph.models.training.runtime import Runtime, Team

log = logging.getLogger(__name__)

_FEWEST_BLOCKS = 4
"""With fewer, hardly a block arrives in time to be of use."""
_CHECKED_ROWS = 8


def read_all_nodes(
    classifier: Classifier,
    graph: Graph,
    features: Features,
    guarded: Mask | None,
    runtime: Runtime,
    table: Table | None = None,
) -> tuple[Batch, Inputs, Moments]:
    """A batch that is ready for `estimate`. With a team, `graph` has all of the stored nodes."""
    width = len(classifier.featurizer.columns) if classifier.featurizer else 0
    pays = graph.node_count * width >= _FEWEST_BLOCKS * lazy_table.MOST_CELLS
    # A helper would have to embed all of the prose again.
    team = runtime.team if pays and not classifier.transform.embedding else None
    plan, taken = _call(team, classifier, graph) if team else "", []
    table = classifier.table(graph, features) if table is None else table
    nodes = Nodes(graph.ids, features.x, table, guarded, runtime.device)
    inputs = Inputs.of(classifier, graph, features, table)

    def delivered(block: slice) -> list[Floats] | None:
        if team is None or (content := team.received(_name(plan, block))) is None:
            return None
        theirs = [rows for _, rows in sorted(load(content).items())]
        # A worker of another release might read the same model differently.
        first = slice(block.start, min(block.start + _CHECKED_ROWS, block.stop))
        ours = zip(nodes.read_block(classifier.readers, first), theirs, strict=True)
        if not all(np.allclose(a, b[: len(a)], 1e-4, 1e-5, equal_nan=True) for a, b in ours):
            return None
        taken.append(block)
        return theirs

    runtime.stage("scoring")(0)
    nodes.read_table(classifier.readers, runtime.stage("scoring"), delivered)
    moments = watched_moments(features, table, list(classifier.activity_columns))
    nodes.table = table = None  # Before the adjacency takes its room.
    if team:
        team.dismiss()
        log.info("Other workers scored %d blocks", len(taken))
    return Batch(nodes, classifier.adjacency(graph)), inputs, moments


def help_with(plan: bytes, graph: Graph, turn: int, turns: int, runtime: Runtime) -> None:
    """Score every `turns`-th block from the end, and pass each on as a checkpoint."""
    arrays = load(plan)
    facts = orjson.loads(arrays["facts"].tobytes())
    if facts["block_cells"] != lazy_table.MOST_CELLS:
        log.warning("This worker cannot help one that has another STEADYGRAPH_BLOCK_CELLS")
        return
    state = facts["classifier"], unnested(arrays, "classifier.")
    classifier = Classifier.from_state(state, tuple(facts["classes"]), None)
    graph = replace(graph, label_times=arrays.get("known_at"), labels_dated=Examples(graph).dated)
    features = classifier.transform.apply(graph)
    table = required(classifier.featurizer).table(graph, features, arrays["known"])
    nodes, digest = Nodes(graph.ids, features.x, table), hashlib.sha256(plan).hexdigest()
    for block in list(blocks(table, len(table)))[::-1][turn::turns]:
        runtime.stage("scoring")(0)
        found = enumerate(nodes.read_block(classifier.readers, block))
        content = save({f"{at:04}": np.ascontiguousarray(rows) for at, rows in found})
        required(runtime.checkpoints).save(_name(digest, block), content)


def _call(team: Team, classifier: Classifier, graph: Graph) -> str:
    """The plan has the model and the labels that it may see. Returns its digest."""
    known = classifier.known_on(graph)[0]
    description, weights = replace(classifier, known=None).to_state()
    facts = {
        "classifier": description,
        "classes": classifier.classes,
        "block_cells": lazy_table.MOST_CELLS,
    }
    text = orjson.dumps(facts, option=orjson.OPT_SERIALIZE_NUMPY)
    arrays = {"facts": np.frombuffer(text, np.uint8), "known": known}
    if (known_at := Examples(classifier.dated(graph, known)).known_at) is not None:
        arrays["known_at"] = known_at
    arrays |= nested(weights, "classifier.")
    plan = save({name: np.require(array, requirements="C") for name, array in arrays.items()})
    team.call(plan)
    return hashlib.sha256(plan).hexdigest()


def _name(plan: str, block: slice) -> str:
    return f"{plan} {block.start}"
