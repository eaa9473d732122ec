"""From a graph's attributes to model input, the same way for training and for new data."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.features import matching
from steadygraph.graphs.features.ages import Ages, clock_columns, in_days, own_days
from steadygraph.graphs.features.blocks import beside, dense_columns, join, sparse_columns
from steadygraph.graphs.features.embedding import Embedding, TextEncoder
from steadygraph.graphs.features.prose import Prose
from steadygraph.graphs.features.scaling import Scaler
from steadygraph.graphs.features.vocabulary import Vocabulary
from steadygraph.graphs.features.words import sample_rows, word_columns
from steadygraph.graphs.graph import Graph, Matrix
from steadygraph.graphs.schema import Schema
from steadygraph.schemas.common import Message

FORMAT_VERSION = 3
OFTEN_MISSING = 0.01
"""A column that lacks this share of its values also gets a 0/1 column that says where."""


@dataclass(frozen=True)
class Features:
    x: Matrix
    """Model input: float32, finite, and sparse if it holds a bag of words."""
    raw: Matrix
    """The same columns before row normalisation; `x` itself if there is none."""
    names: tuple[str, ...]
    missing: NDArray[np.float32]
    """Each node's share of cells that had no value."""
    blank: NDArray[np.bool_]
    """Nodes whose numbers are all zero or missing, and that have no date, category or tag."""
    warnings: list[Message]
    values: NDArray[np.float32]
    """The columns of `scaled_names` as uploaded, with NaN where missing; an age is in days."""
    today: float | None = None
    """The day on which the ages of nodes without a time were taken."""


class FeatureColumn(NamedTuple):
    """One column of model input."""

    name: str
    source: str
    """The uploaded column that it comes from."""
    kind: str
    """number, flag, missing or category; or, row-normalised: word, tags or neighbours.

    A date's age is a number. Only models stored before format 3 have the kind date.
    """


@dataclass(frozen=True)
class FeatureTransform:
    """Output columns, in order: scaled numbers and ages, missing-value marks, categories,
    then the bag (words, tags, prose or neighbours), whose rows are normalised."""

    number_names: tuple[str, ...]
    date_names: tuple[str, ...]
    measures: NDArray[np.intp]
    """Positions of the numbers that are scaled by column. The others are words."""
    scaler: Scaler
    marked: tuple[int, ...]
    """Positions, among the scaled columns, of those with a missing-value mark."""
    vocabularies: tuple[Vocabulary, ...]
    """Categories first, as in the output."""
    embedding: Embedding | None = None
    clocks: tuple[str, ...] = ()
    """The columns that were left out, as they only tell the time."""
    ages: Ages | None = None
    """None without dates, and in models stored before format 3, which read dates as they are."""
    schema: Schema = field(default_factory=Schema)
    """That of the training graph. Models of earlier releases have an empty one."""

    @classmethod
    def fit(cls, graph: Graph, encoder: TextEncoder | None = None) -> Self:
        """With an `encoder`, which is fitted here too, prose also becomes numbers."""
        clocks, schema = clock_columns(graph), Schema.of(graph)
        attributes = graph.attributes.without(clocks)
        prose = [terms for terms in map(Prose.of_column, attributes.texts) if terms.width]
        embedding = Embedding.fit(encoder, attributes, prose) if encoder else None
        attributes = embedding.added_to(attributes) if embedding else attributes
        numbers, others = attributes.numbers, attributes.filled_others
        if not numbers.shape[1] and not others and not prose:
            scaler = Scaler.fit(sample_rows(_degree_column(graph.degrees)))
            landmarks = Vocabulary.of_neighbours(graph)
            return cls(
                ("degree",),
                (),
                np.arange(1),
                scaler,
                (),
                (landmarks,),
                clocks=clocks,
                schema=schema,
            )

        measures = np.flatnonzero(~word_columns(numbers))
        dates = [column for column in others if column.dtype == pl.Datetime]
        days = matching.day_columns(dates, graph.node_count)
        ages = Ages.fit(graph, days) if dates else None
        days = ages.of(days, own_days(graph), ages.today) if ages else days
        sample = sample_rows(beside(dense_columns(numbers, measures), days.astype(np.float32)))
        gaps = np.isnan(sample).sum(axis=0) / max(len(sample), 1)
        texts = [Vocabulary.of_column(column) for column in others if column.dtype != pl.Datetime]
        return cls(
            number_names=attributes.number_names,
            date_names=tuple(column.name for column in dates),
            measures=measures,
            scaler=Scaler.fit(sample),
            marked=tuple(np.flatnonzero((gaps >= OFTEN_MISSING) & (gaps < 1)).tolist()),
            vocabularies=tuple(sorted([*texts, *prose], key=lambda text: text.kind != "category")),
            embedding=embedding,
            clocks=clocks,
            ages=ages,
            schema=schema,
        )

    @property
    def structural(self) -> bool:
        """Whether the features come from the edges: a node's degree and who its neighbours are."""
        return any(vocabulary.kind == "neighbours" for vocabulary in self.vocabularies)

    @cached_property
    def words(self) -> NDArray[np.intp]:
        return np.setdiff1d(np.arange(len(self.number_names)), self.measures)

    @cached_property
    def scaled_names(self) -> tuple[str, ...]:
        return (*(self.number_names[position] for position in self.measures), *self.date_names)

    @cached_property
    def outputs(self) -> tuple[FeatureColumn, ...]:
        scaled, flags = self.scaled_names, self.scaler.unchanged
        kinds = ["flag" if flag else "number" for flag in flags[: len(self.measures)]]
        kinds += ["number" if self.ages else "date"] * len(self.date_names)
        names = list(scaled)
        if self.ages:
            names[len(self.measures) :] = (f"days since {name}" for name in self.date_names)
        texts = [
            FeatureColumn(name, text.column, text.kind)
            for text in self.vocabularies
            for name in text.names
        ]
        words = (self.number_names[position] for position in self.words)
        return (
            *map(FeatureColumn, names, scaled, kinds),
            *(
                FeatureColumn(f"{scaled[at]} is missing", scaled[at], "missing")
                for at in self.marked
            ),
            *(output for output in texts if output.kind == "category"),
            *(FeatureColumn(word, word, "word") for word in words),
            *(output for output in texts if output.kind != "category"),
        )

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(output.name for output in self.outputs)

    @property
    def width(self) -> int:
        texts = sum(text.width for text in self.vocabularies)
        return len(self.number_names) + len(self.date_names) + len(self.marked) + texts

    def original(self, column: int, value: float) -> float | str:
        """A value of `Features.raw` in the user's own units; a date as ISO text."""
        if column >= len(self.scaled_names):
            return float(value)
        plain = self.scaler.invert(column, float(value))
        if column < len(self.measures) or self.ages:
            return float(f"{plain:.6g}")
        # The margin keeps a rounded midnight from falling on the day before.
        return str(
            np.datetime64(matching.DAY_ZERO, "D") + int(np.floor(plain + 1e-3 + 5e-6 * abs(plain)))
        )

    @cached_property
    def columns(self) -> matching.Columns:
        return matching.Columns(
            self.number_names,
            self.date_names,
            self.vocabularies,
            self.embedding,
            frozenset({*self.clocks, *self.schema.nodes.names}),
        )

    def apply(self, graph: Graph, today: float | None = None) -> Features:
        """Columns are matched by name. One that is absent, or of another kind, is refused."""
        if self.embedding:
            graph = replace(graph, attributes=self.embedding.added_to(graph.attributes))
        if not self.structural:
            inputs = matching.match_graph(self.columns, graph)
            if self.ages is None:
                return self._encode(inputs)
            today = self.ages.today_of(graph, inputs.days) if today is None else today
            days = self.ages.of(inputs.days, own_days(graph), today)
            return replace(self._encode(replace(inputs, days=days)), today=today)
        neighbours = self.vocabularies[0].encode_neighbours(graph)
        inputs = _structure(graph.degrees, neighbours)
        inputs.warnings.extend(matching.structure_warnings(self.columns, graph))
        return self._encode(inputs)

    def apply_neighbours(self, neighbours: Sequence[Sequence[str]]) -> Features:
        """Structural features of nodes, each given as the distinct ids of all its neighbours."""
        degrees = np.array([len(ids) for ids in neighbours])
        return self._encode(_structure(degrees, self.vocabularies[0].encode_lists(neighbours)[0]))

    def apply_inputs(
        self, inputs: matching.Inputs, times: NDArray[np.float64] | None, today: float | None
    ) -> Features:
        """For nodes that join a graph whose last day is `today`. `times` are their own."""
        if self.ages:
            own = in_days(times) if times is not None and self.ages.timed else None
            days = self.ages.of(inputs.days, own, self.ages.today if today is None else today)
            inputs = replace(inputs, days=days)
        return self._encode(inputs)

    def _encode(self, inputs: matching.Inputs) -> Features:
        values = beside(
            dense_columns(inputs.numbers, self.measures), inputs.days.astype(np.float32)
        )
        gaps = np.isnan(values)
        absent = inputs.absent + gaps.sum(axis=1)
        table = beside(self.scaler.apply(values), gaps[:, self.marked].astype(np.float32))

        count = sum(text.kind == "category" for text in self.vocabularies)
        categories, bags = inputs.texts[:count], inputs.texts[count:]
        weighted = [
            text.weighted(bag) for text, bag in zip(self.vocabularies[count:], bags, strict=True)
        ]
        if len(self.words):
            words, word_gaps = sparse_columns(inputs.numbers, self.words)
            bags, weighted, absent = [words, *bags], [words, *weighted], absent + word_gaps
        has_prose = any(isinstance(text, Prose) for text in self.vocabularies)
        x, raw = join(table, categories, bags, weighted, has_prose)
        cells = len(self.number_names) + len(self.date_names) + len(self.vocabularies)
        is_date = np.arange(values.shape[1]) >= len(self.measures)
        blank = ~(((values != 0) | is_date) & ~gaps).any(axis=1)
        for block in (*categories, *bags):
            blank &= np.diff(block.indptr) == 0
        missing = (absent / cells).astype(np.float32)
        return Features(x, raw, self.names, missing, blank, inputs.warnings, values)

    def to_json(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "number_names": list(self.number_names),
            "date_names": list(self.date_names),
            "measures": self.measures.tolist(),
            "scaler": self.scaler.to_json(),
            "marked": list(self.marked),
            "vocabularies": [
                asdict(text) | {"values": list(text.values)} for text in self.vocabularies
            ],
            "embedded": list(self.embedding.columns) if self.embedding else [],
            "clocks": list(self.clocks),
            "ages": self.ages and self.ages.to_json(),
            "schema": self.schema.model_dump(mode="json", exclude_defaults=True),
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any], encoder: TextEncoder | None = None) -> Self:
        """`encoder` is the one that was fitted with it, if any."""
        try:
            if stored["format_version"] > FORMAT_VERSION:
                raise InvalidInputError(
                    "This model's features were stored by a newer release. Upgrade steadygraph.",
                    code="unsupported_version",
                )
            embedded = tuple(map(str, stored.get("embedded", ())))
            if embedded and encoder is None:
                raise ValueError("the text model is missing")
            transform = cls(
                number_names=tuple(map(str, stored["number_names"])),
                date_names=tuple(map(str, stored["date_names"])),
                measures=np.array(stored["measures"], dtype=np.intp),
                scaler=Scaler.from_json(stored["scaler"]),
                marked=tuple(map(int, stored["marked"])),
                vocabularies=tuple(map(_vocabulary, stored["vocabularies"])),
                embedding=Embedding(encoder, embedded) if encoder else None,
                clocks=tuple(map(str, stored.get("clocks", ()))),
                ages=Ages.from_json(stored["ages"]) if stored.get("ages") else None,
                schema=Schema.model_validate(stored.get("schema", {})),
            )
            transform._check()
        except (LookupError, TypeError, ValueError, OverflowError) as error:
            raise InvalidInputError(
                "The model's description of its features is damaged. Download the model again.",
                code="damaged_model",
            ) from error
        return transform

    def _check(self) -> None:
        if (
            not self.names
            or len(self.measures) + len(self.words) != len(self.number_names)
            or self.scaler.fill.shape != (len(self.scaled_names),)
            or (self.ages and self.ages.ends.shape != (2, len(self.date_names)))
            or any(len(text.positions) != len(text.values) for text in self.vocabularies)
        ):
            raise ValueError("the parts disagree")


def _vocabulary(stored: dict[str, Any]) -> Vocabulary:
    fields: dict[str, Any] = stored | {"values": tuple(map(str, stored["values"]))}
    kinds = type(stored["column"]), type(stored["has_other"])
    if kinds != (str, bool) or stored["kind"] not in ("category", "tags", "neighbours"):
        raise ValueError("a column is of no known kind")
    if "weights" not in stored:
        return Vocabulary(**fields)
    fields["weights"] = tuple(map(float, stored["weights"]))
    prose = Prose(**fields)
    if len(prose.weights) != prose.width or not all(0 < value < 100 for value in prose.weights):
        raise ValueError("the weights do not fit the terms")
    return prose


def _degree_column(degrees: NDArray[np.integer]) -> NDArray[np.float32]:
    return degrees.astype(np.float32).reshape(-1, 1)


def _structure(degrees: NDArray[np.integer], neighbours: sparse.csr_array) -> matching.Inputs:
    count = len(degrees)
    no_days = np.empty((count, 0), np.float32)
    return matching.Inputs(_degree_column(degrees), no_days, [neighbours], np.zeros(count), [])
