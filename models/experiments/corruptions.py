"""The four ways in which an experiment spoils node features."""

from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.config.conditions import DEFAULT_BUDGET, Corruption
from steadygraph.errors import InvalidInputError, TooLargeError
from steadygraph.graphs.graph import UNLABELLED, Attributes, Graph, Matrix
from steadygraph.models.experiments.attack import attacked_rows

Nodes = NDArray[np.intp]

# Noise is dense even where the features are sparse.
_MAX_NOISE_VALUES = 200_000_000


def pick_victims(among: NDArray[np.bool_], share: float, rng: np.random.Generator) -> Nodes:
    """A sorted random share, at least one, of the nodes in a mask. Larger shares nest smaller."""
    nodes = rng.permutation(np.flatnonzero(among))
    return np.sort(nodes[: max(1, round(share * len(nodes)))])


def corrupt(
    graph: Graph,
    kind: Corruption,
    nodes: Nodes,
    rng: np.random.Generator,
    budget: int = DEFAULT_BUDGET,
) -> Graph:
    """`graph` with the features of `nodes` spoiled as uploaded, that is before normalisation.

    - `noise`: numbers become N(0, 1), and each other cell that of a random node.
    - `missing`: numbers become zero, and other cells empty.
    - `swap`: the row becomes that of a random node of another class.
    - `adversarial`: up to `budget` numbers are flipped against the node's class.
    """
    attributes = graph.attributes
    numbers, others = attributes.numbers, attributes.others
    if numbers.shape[1] == 0 and (others.width == 0 or kind == "adversarial"):
        raise InvalidInputError(
            f"The graph has no features that {kind!r} could corrupt. Upload node features, "
            "or leave this condition out.",
            code="nothing_to_corrupt",
        )
    if kind == "swap":
        sources = np.arange(graph.node_count)
        sources[nodes] = _donors(graph.labels, nodes, rng)
        return replace(graph, attributes=attributes.take(sources))
    if kind == "noise":
        numbers, others = with_noise(numbers, nodes, rng), _scrambled(others, nodes, rng)
    elif kind == "missing":
        zeros = sparse.csr_array((len(nodes), numbers.shape[1]), dtype=np.float32)
        numbers, others = replace_rows(numbers, nodes, zeros), _emptied(others, nodes)
    else:
        numbers = replace_rows(numbers, nodes, attacked_rows(graph, nodes, budget))
    return replace(graph, attributes=Attributes(numbers, attributes.number_names, others))


def with_noise(matrix: Matrix, nodes: Nodes, rng: np.random.Generator) -> Matrix:
    """`matrix` with the rows of `nodes` drawn from N(0, 1).

    Applied to a model's input this is noise after normalisation, as in the AirGNN paper.
    """
    shape = (len(nodes), matrix.shape[1])
    if shape[0] * shape[1] > _MAX_NOISE_VALUES:
        raise TooLargeError(
            f"Noise on {shape[0]:,} nodes of {shape[1]:,} features is more than "
            f"{_MAX_NOISE_VALUES:,} values. Lower the condition's share.",
            code="too_much_noise",
        )
    return replace_rows(matrix, nodes, rng.standard_normal(shape, dtype=np.float32))


def replace_rows(matrix: Matrix, nodes: Nodes, rows: Matrix) -> Matrix:
    """A copy of `matrix`, as sparse or dense as it was, with `rows` at `nodes`."""
    if isinstance(matrix, np.ndarray):
        changed = np.array(matrix)
        changed[nodes] = rows if isinstance(rows, np.ndarray) else rows.toarray()
        return changed
    order = np.arange(matrix.shape[0])
    order[nodes] = matrix.shape[0] + np.arange(len(nodes))
    return sparse.vstack([matrix, sparse.csr_array(rows)], format="csr", dtype=np.float32)[order]


def _donors(labels: NDArray[np.int32], nodes: Nodes, rng: np.random.Generator) -> Nodes:
    donors = np.empty_like(nodes)
    for label in np.unique(labels[nodes]):
        pool = np.flatnonzero((labels != label) & (labels != UNLABELLED))
        if len(pool) == 0:
            raise InvalidInputError(
                "A swap needs labelled nodes of at least two classes.", code="too_few_classes"
            )
        takers = labels[nodes] == label
        donors[takers] = rng.choice(pool, int(takers.sum()))
    return donors


def _scrambled(table: pl.DataFrame, nodes: Nodes, rng: np.random.Generator) -> pl.DataFrame:
    columns = []
    for column in table:
        sources = np.arange(table.height)
        sources[nodes] = rng.integers(table.height, size=len(nodes))
        columns.append(column.gather(sources))
    return table.with_columns(columns)


def _emptied(table: pl.DataFrame, nodes: Nodes) -> pl.DataFrame:
    if table.width == 0:
        return table
    sources = pl.Series(np.arange(table.height)).scatter(nodes, None)
    return table.with_columns([column.gather(sources) for column in table])
