"""A stored node's attributes as JSON values."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadygraph.graphs.graph import Attributes


def record_of(attributes: Attributes, node: int) -> dict[str, Any]:
    numbers = zip(attributes.number_names, numbers_of(attributes, node).tolist(), strict=True)
    return dict(numbers) | others_of(attributes, node)


def numbers_of(attributes: Attributes, node: int) -> NDArray[np.float32]:
    numbers = attributes.numbers
    if isinstance(numbers, np.ndarray):
        return np.asarray(numbers[node])
    row = np.zeros(numbers.shape[1], np.float32)
    span = slice(numbers.indptr[node], numbers.indptr[node + 1])
    row[numbers.indices[span]] = numbers.data[span]
    return row


def others_of(attributes: Attributes, node: int) -> dict[str, Any]:
    """Its categories, tags and prose, and its dates in ISO 8601."""
    record = {}
    for column in (*attributes.filled_others, *attributes.texts):
        value = column.slice(node, 1).to_list()[0]
        record[column.name] = value.isoformat() if hasattr(value, "isoformat") else value
    return record
