"""A model's input columns as users know them: one field for a category and all its marks."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from steadygraph.graphs.features.matching import DAY_ZERO
from steadygraph.graphs.features.transform import Features, FeatureTransform
from steadygraph.graphs.graph import Matrix
from steadygraph.models.features.columns import Column, Topic
from steadygraph.models.features.events import AnyFeaturizer
from steadygraph.models.features.lazy_table import Table
from steadygraph.schemas.reasons import Contribution, Finding

Floats = NDArray[np.float32]

_WHOLE_COLUMNS = ("number", "flag", "date", "missing", "category")
_SAMPLED_CELLS = 600_000
_A_WORD = Topic("own", value="")
"""A word of prose or a tag, whose name is a sentence."""


@dataclass(frozen=True)
class Row:
    """One node's inputs, or the typical ones of some nodes. See `Features`."""

    x: Floats
    raw: Floats
    values: Floats
    table: Floats
    """Empty if the model has no featurizer."""
    spread: Floats | float = 1.0
    """Of the table's columns, among the nodes that this row is typical of."""

    @classmethod
    def of(cls, features: Features, nodes: NDArray[np.integer], table: Floats) -> list["Row"]:
        x, raw = (dense(matrix[nodes]) for matrix in (features.x, features.raw))
        return list(map(cls, x, raw, features.values[nodes], table))

    @classmethod
    def typical(cls, features: Features, table: Table, nodes: NDArray[np.integer]) -> "Row":
        """Medians; but the mean of `raw`, whose largest entry is then the commonest category."""
        cells = len(nodes) * max(features.x.shape[1] + table.shape[1], 400)
        nodes = nodes[:: 1 + cells // _SAMPLED_CELLS]
        x, raw, values = (
            dense(each[nodes]) for each in (features.x, features.raw, features.values)
        )
        middle = _medians(rows := table[nodes])
        spread = np.nan_to_num(np.abs(rows - middle)).mean(axis=0) + 1e-6
        return cls(_medians(x), raw.mean(axis=0), _medians(values), middle, spread)


class Fields:
    def __init__(
        self, transform: FeatureTransform, featurizer: AnyFeaturizer | None, features: Features
    ) -> None:
        self._transform, self.is_sparse = transform, not isinstance(features.x, np.ndarray)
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
        self.of_labels = self.of_table[[each.group == "labels" for each in self._columns]]
        self._uploaded = {key[1]: at for key, at in places.items() if key[0] == "uploaded"}
        self._reader, self.grouped = lru_cache(None)(self._reader_of), lru_cache(2)(self._grouped)
        kinds = [topic.kind for topic in self.grouped(False)[0][:-1]]
        self.kinds = np.unique(kinds, return_inverse=True)[1]
        """A code for the kind of each field's finding."""

    def contribution(
        self, field: int, effect: float, row: Row, typical: Row, finding: int | None
    ) -> Contribution:
        column, read = self._reader(field)
        value = column.value(cell := read(row))
        text = f"{_title(column)}: {column.figure(cell)}"
        if column.value(read(typical)) is not None:
            text += f"; typical is {column.figure(read(typical))}"
        if column.plain is float and value is not None:
            value = float(str(np.float32(cell)))  # In full, as it was uploaded.
        effect = float(f"{effect:.4g}")
        return Contribution(
            name=column.name, value=value, effect=effect, text=text, finding=finding
        )

    def finding(self, field: int, effect: float, row: Row, typical: Row) -> Finding:
        """Of one of the node's own columns, which is a fact as it stands."""
        column, read = self._reader(field)
        value, usual = (column.value(read(each)) for each in (row, typical))
        text, about = self._stated(field, row), column.source or column.name
        if column.topic == _A_WORD:
            text, value, usual = column.name if value else f"lacks: {column.name}", None, None
        elif field not in self._uploaded.values() and column.source:
            text, value, usual = f"its {about}, read as a whole", None, None
        elif usual != value:
            text += f"; typical is {_figure(column, read(typical))}"
        value, usual = (each if isinstance(each, float) else None for each in (value, usual))
        return Finding(
            kind="own",
            about=about,
            title=about,
            effect=effect,
            text=text,
            value=value,
            typical=usual,
        )

    def sides(self, row: Row, typical: Row) -> NDArray[np.float64]:
        """How far each field of the table is above its typical value. One more is 0."""
        sides = np.zeros(self.count + 1)
        sides[self.of_table] = row.table - typical.table
        return sides

    def own_value(self, row: Row, name: str | None) -> str | None:
        return self._stated(self._uploaded[name], row) if name in self._uploaded else None

    def _stated(self, field: int, row: Row) -> str:
        column, read = self._reader(field)
        return f"{column.name} is {_figure(column, read(row))}"

    def _grouped(self, of_events: bool) -> tuple[list[Topic], NDArray[np.intp]]:
        """Each field's topic and finding. One more stands for a network's reading of contacts."""
        topics = [Topic("own")] * self.count + [Topic("contacts")]
        keys: list[tuple[str, str | None]] = [("contacts", None)] * len(topics)
        for field, output in zip(self.of_x.tolist(), self._transform.outputs, strict=True):
            keys[field] = "own", output.source
        for field, column in zip(self.of_table.tolist(), self._columns, strict=True):
            if column.group != "own":
                topics[field] = _of_an_event(column.topic) if of_events else column.topic
            own = (column.source or column.name) if column.group == "own" else None
            keys[field] = topics[field].kind, own
        places = {key: place for place, key in enumerate(dict.fromkeys(keys))}
        return topics, np.array([places[key] for key in keys])

    def _reader_of(self, field: int) -> tuple[Column, Callable[[Row], float]]:
        """The field as a column that can put its values into words, and its value in a row."""
        places = np.flatnonzero(self.of_x == field)
        if not len(places):
            place = int(np.argmax(self.of_table == field))
            return self._columns[place], lambda row: row.table[place]
        outputs = self._transform.outputs
        name, source, kind = outputs[first := places[0]]
        if kind == "category":
            names = [outputs[place].name.removeprefix(f"{source}=") for place in places]
            return (
                Column(source, "own", lambda at: names[int(at)]),
                lambda row: float(marks.argmax()) if (marks := row.raw[places]).any() else np.nan,
            )
        if kind in _WHOLE_COLUMNS:
            plain = _date if kind == "date" else float
            return Column(name, "own", plain, source=source), lambda row: row.values[first]
        topic = Topic("own") if kind == "word" else _A_WORD
        return Column(
            name, "own", float, topic, None if kind == "word" else source
        ), lambda row: row.raw[first]


def _of_an_event(topic: Topic) -> Topic:
    """What an event's neighbours have done is the past of one of its entities."""
    if topic.kind == "contacts" and topic.inner:
        inner = Topic("identity", other=topic.other) if topic.inner.kind == "own" else topic.inner
        topic = inner._replace(edge_type=topic.edge_type)
    if topic.kind in ("partners", "new") and not topic.other:
        topic = topic._replace(kind="activity" if topic.kind == "partners" else "burst")
    return topic._replace(kind="burst" if topic.kind == "crowd" else topic.kind, outgoing=None)


def _figure(column: Column, cell: float) -> str:
    return "missing" if np.isnan(cell) else column.figure(cell)


def dense(matrix: Matrix) -> Floats:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def _date(days: float) -> str:
    return str(np.datetime64(DAY_ZERO, "D") + int(np.floor(days)))


def _medians(rows: Floats) -> Floats:
    """A value that occurs, or NaN where most are missing."""
    present = np.isfinite(rows).sum(axis=0)
    middle = np.sort(rows, axis=0)[np.maximum(present - 1, 0) // 2, np.arange(len(present))]
    return np.where(2 * present >= len(rows), middle, np.nan).astype(np.float32)


def _title(column: Column) -> str:
    """In the words of the findings. The name of an uploaded column is the user's own."""
    if column.source:
        return column.name
    return re.sub(r"\bedge(?=s?\b)", "row", re.sub(r"\bpartner(?=s?\b)", "contact", column.name))
