"""A model's input columns as users know them: one field for a category and all its marks."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from steadygraph.graphs.features.matching import DAY_ZERO
from steadygraph.graphs.features.transform import Features, FeatureTransform
from steadygraph.graphs.graph import Matrix
from steadygraph.models.features.columns import Column
from steadygraph.models.features.events import AnyFeaturizer
from steadygraph.models.features.lazy_table import Table
from steadygraph.schemas.review import Contribution

Floats = NDArray[np.float32]

_WHOLE_COLUMNS = ("number", "flag", "date", "missing", "category")
_SAMPLED_CELLS = 2_000_000


@dataclass(frozen=True)
class Row:
    """One node's inputs, or the typical ones of some nodes. See `Features`."""

    x: Floats
    raw: Floats
    values: Floats
    table: Floats
    """Empty if the model has no featurizer."""

    @classmethod
    def of(cls, features: Features, node: int, table: Floats) -> "Row":
        x, raw = (dense(matrix[[node]])[0] for matrix in (features.x, features.raw))
        return cls(x, raw, features.values[node], table)

    @classmethod
    def typical(cls, features: Features, table: Table, nodes: NDArray[np.intp]) -> "Row":
        """Medians; but the mean of `raw`, whose largest entry is then the commonest category."""
        cells = len(nodes) * max(features.x.shape[1] + table.shape[1], 200)
        nodes = nodes[:: 1 + cells // _SAMPLED_CELLS]
        x, raw, values = (
            dense(each[nodes]) for each in (features.x, features.raw, features.values)
        )
        return cls(_medians(x), raw.mean(axis=0), _medians(values), _medians(table[nodes]))


class Fields:
    def __init__(self, transform: FeatureTransform, featurizer: AnyFeaturizer | None) -> None:
        self._transform = transform
        self._columns = featurizer.columns if featurizer else ()
        own = featurizer and len(featurizer.own.columns) - featurizer.own.directions.shape[1]
        of_x = [
            ("uploaded", output.source) if output.kind in _WHOLE_COLUMNS else ("x", at)
            for at, output in enumerate(transform.outputs)
        ]
        of_table = [
            ("uploaded", column.source) if at < (own or 0) else ("table", at)
            for at, column in enumerate(self._columns)
        ]
        places = {key: place for place, key in enumerate(dict.fromkeys([*of_x, *of_table]))}
        self.count = len(places)
        self.of_x = np.array([places[key] for key in of_x], np.intp)
        self.of_table = np.array([places[key] for key in of_table], np.intp)
        """The field of each column."""

    def contribution(self, field: int, effect: float, row: Row, typical: Row) -> Contribution:
        (column, cell), usual = self._read(field, row), self._read(field, typical)[1]
        text = f"{column.name}: {column.figure(cell)}; typical is {column.figure(usual)}"
        value = column.value(cell)
        if column.plain is float and value is not None:
            value = float(str(np.float32(cell)))  # In full, as it was uploaded.
        return Contribution(name=column.name, value=value, effect=float(f"{effect:.4g}"), text=text)

    def _read(self, field: int, row: Row) -> tuple[Column, float]:
        """The field as a column that can put its values into words, and its value in this row."""
        places = np.flatnonzero(self.of_x == field)
        if not len(places):
            place = int(np.argmax(self.of_table == field))
            return self._columns[place], row.table[place]
        outputs = self._transform.outputs
        name, source, kind = outputs[first := places[0]]
        if kind == "category":
            names = [outputs[place].name.removeprefix(f"{source}=") for place in places]
            marks = row.raw[places]
            chosen = marks.argmax() if marks.any() else np.nan
            return Column(source, "own", lambda at: names[int(at)]), float(chosen)
        if kind == "date":
            return Column(name, "own", _date), row.values[first]
        if kind in _WHOLE_COLUMNS:
            return Column(name, "own"), row.values[first]
        return Column(name, "own"), row.raw[first]


def dense(matrix: Matrix) -> Floats:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def _date(days: float) -> str:
    return str(np.datetime64(DAY_ZERO, "D") + int(np.floor(days)))


def _medians(rows: Floats) -> Floats:
    """A value that occurs, or NaN where most are missing."""
    present = np.isfinite(rows).sum(axis=0)
    middle = np.sort(rows, axis=0)[np.maximum(present - 1, 0) // 2, np.arange(len(present))]
    return np.where(2 * present >= len(rows), middle, np.nan).astype(np.float32)
