"""The feature columns of the node tables, gathered into `Attributes`."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.features.words import word_columns
from steadygraph.graphs.graph import Attributes, Matrix, vector_names
from steadygraph.graphs.wording import counted, listed, quote
from steadygraph.ingest import roles
from steadygraph.ingest.columns.choices import Choices
from steadygraph.ingest.columns.kinds import TypedColumn, read_as, read_column, read_prose
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.table import Table

_LEFT_OUT = {
    "id": "nearly every node has its own value, as with an id",
    "text": "it is free text that text_columns does not name",
    "empty": "it has no values",
    "other": "its values are not numbers, text, dates or lists of those",
}
_NO_ROWS = np.empty(0, np.intp)


def read_attributes(
    tables: list[Table], types: list[Table], choices: Choices, intake: Intake
) -> Attributes:
    """`types` are the tables whose rows begin the first of `tables`."""
    gathered = _NodeColumns(types, intake)
    for table in tables:
        for series in table.frame:
            use = choices.use_of(table, series.name)
            if use == "text":
                gathered.add(table, series.name, read_prose(series, table), wanted=True)
            elif use == "as before":
                column = read_as(choices.kinds[series.name], series, table, intake)
                gathered.add(table, series.name, column, wanted=True)
            elif use is not None:
                wanted, categorical = use != "auto", use == "category"
                column = read_column(series, table, intake, wanted=wanted, categorical=categorical)
                if column.kind == "text" and choices.texts is not None:
                    column = TypedColumn("text")
                gathered.add(table, series.name, column, wanted)
        if table.vector is not None and choices.use_of(table, "features"):
            gathered.add_vector(table, "features", table.vector)
    return gathered.finish(tables[0].height)


class _NodeColumns:
    def __init__(self, types: list[Table], intake: Intake) -> None:
        self.intake = intake
        self.types = [(own.height, set(map(roles.key, own.names))) for own in types]
        self.blocks: list[Matrix] = []
        self.names: list[str] = []
        self.others: list[pl.Series] = []
        self.texts: list[pl.Series] = []
        self.empty: dict[str, pl.Series] = {}
        self.titles: dict[str, str] = {}
        self.gaps: dict[str, int] = {}

    def add(self, table: Table, name: str, column: TypedColumn, wanted: bool) -> None:
        values = column.values
        if column.kind == "absent":
            return
        if isinstance(values, np.ndarray):
            self.add_vector(table, name, values)
        elif values is None:
            self._leave_out(table, name, column.kind)
        elif column.kind == "text":
            self._note(table, name, "text", _NO_ROWS)
            self.intake.columns[-1]["missing"] = values.null_count()
            self.texts.append(values.rename(name))
        elif column.kind in ("number", "boolean"):
            numbers = values.cast(pl.Float32).to_numpy()
            if not wanted and np.isnan(numbers).all():
                self._leave_out(table, name, "empty")
                self.empty[name] = pl.Series(name, dtype=pl.String).clear(len(numbers))
            else:
                self._add_numbers(table, name, column.kind, numbers.reshape(-1, 1), (name,))
                self._check_precision(name, values)
        else:
            details = (
                {"distinct": values.drop_nulls().n_unique()} if column.kind == "category" else {}
            )
            self._note(table, name, column.kind, np.flatnonzero(values.is_null().to_numpy()))
            self.intake.columns[-1] |= details
            self.others.append(values.rename(name))

    def add_vector(self, table: Table, name: str, matrix: Matrix) -> None:
        if matrix.shape[1]:
            self._add_numbers(table, name, "vector", matrix, vector_names(name, matrix.shape[1]))
            self.intake.columns[-1]["width"] = matrix.shape[1]

    def finish(self, height: int) -> Attributes:
        if self.gaps:
            self.intake.warn(
                "missing_values",
                f"Imputed {counted(sum(self.gaps.values()), 'missing value')} in "
                f"{listed(self.gaps)}. Set missing=error to refuse them instead.",
            )
        names = [*self.names, *(column.name for column in self.others)]
        if len(set(names)) < len(names):
            raise InvalidInputError(
                "A column is named like an entry of a list column. Rename it.",
                code="duplicate_column",
            )
        self.intake.check("features", len(names), "The graph")
        empty = [column for name, column in self.empty.items() if name not in self.titles]
        numbers = _side_by_side(self.blocks, height)
        if isinstance(numbers, np.ndarray) and word_columns(numbers).any():
            numbers = sparse.csr_array(numbers)
        others, texts = pl.DataFrame(self.others + empty), pl.DataFrame(self.texts)
        return Attributes(numbers, tuple(self.names), others, texts)

    def _add_numbers(
        self, table: Table, name: str, kind: str, block: Matrix, names: tuple[str, ...]
    ) -> None:
        cells = block.reshape(-1) if isinstance(block, np.ndarray) else block.data
        gaps = _NO_ROWS
        if not np.isfinite(cells).all():
            if (infinite := np.isinf(cells)).any():
                row, column = map(int, _position(block, infinite.argmax()))
                raise InvalidInputError(
                    f"{quote(names[column])} on {table.where(row)} is infinite, or beyond 3.4e38. "
                    "Correct it, or leave it empty to have it imputed.",
                    code="invalid_number",
                )
            gaps = _position(block, np.flatnonzero(np.isnan(cells)))[0]
        self._note(table, name, kind, gaps)
        self.blocks.append(block)
        self.names += names
        self.intake.check("features", len(self.names), "The graph")

    def _check_precision(self, name: str, values: pl.Series) -> None:
        sample = values.gather_every(max(1, len(values) // 1000))
        if sample.cast(pl.Float32).n_unique() * 2 <= sample.n_unique():
            self.intake.warn(
                "lost_precision",
                f"The values of column {quote(name)} differ only beyond the seven digits that are "
                "kept. Subtract their common part, or write timestamps as dates.",
            )

    def _note(self, table: Table, name: str, kind: str, gaps: NDArray[np.intp]) -> None:
        """`gaps` has the row of each missing value."""
        if name in self.titles:
            raise InvalidInputError(
                f"Column {quote(name)} is in both {self.titles[name]} and {table.title}. Rename or "
                "remove one; if they are different types of node, set source_type and target_type.",
                code="duplicate_column",
            )
        self.titles[name] = table.title
        self.intake.record(table, name, "feature", kind, missing=len(gaps))
        gaps = self._within_types(name, gaps)
        if len(gaps) and self.intake.options.missing == "error":
            raise InvalidInputError(
                f"Column {quote(name)} has {counted(len(gaps), 'missing value')}, the first on "
                f"{table.where(int(gaps[0]))}. Fill them in, or set missing=impute.",
                code="missing_values",
            )
        if len(gaps):
            self.gaps[name] = len(gaps)

    def _within_types(self, name: str, rows: NDArray[np.intp]) -> NDArray[np.intp]:
        """A shop's age is not missing, if only users have one."""
        has = [roles.key(name) in keys for _, keys in self.types]
        if all(has) or not any(has):
            return rows
        ends = np.cumsum([height for height, _ in self.types])
        return np.compress(np.array([*has, True])[np.searchsorted(ends, rows, side="right")], rows)

    def _leave_out(self, table: Table, name: str, kind: str) -> None:
        reason = _LEFT_OUT[kind]
        # The profile's note is enough where nothing is lost, or the user asked for it.
        if kind == "other" or (kind == "id" and not roles.is_id_like(name)):
            advice = (
                " Name it in feature_columns or text_columns to use it." if kind == "id" else ""
            )
            message = f"Left out column {quote(name)} of {table.title}: {reason}.{advice}"
            self.intake.warn("column_left_out", message)
        self.intake.record(table, name, "ignored", note=f"Left out: {reason}.")


def _position(block: Matrix, cells: Any) -> tuple[Any, Any]:
    """The row and the column of one stored cell, or of each of an array of them."""
    if isinstance(block, np.ndarray):
        return np.divmod(cells, block.shape[1])
    return np.searchsorted(block.indptr, cells, side="right") - 1, block.indices[cells]


def _side_by_side(blocks: list[Matrix], height: int) -> Matrix:
    if len(blocks) == 1 and sparse.issparse(blocks[0]):
        return blocks[0]
    if any(map(sparse.issparse, blocks)):
        return sparse.hstack([sparse.csr_array(block) for block in blocks], format="csr")
    if len(blocks) == 1:
        return np.require(blocks[0], requirements=["C", "W"])
    return np.ascontiguousarray(np.hstack([np.empty((height, 0), np.float32), *blocks]))
