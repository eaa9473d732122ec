"""Classes that are written as one 1 among 0s."""

import re
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadygraph.graphs.cells import (
    clean,
    is_plain,
    parse_booleans,
    without_missing_words,
    without_point,
)
from steadygraph.graphs.edges import Categories
from steadygraph.graphs.graph import UNLABELLED
from steadygraph.graphs.wording import listed
from steadygraph.ingest.columns.lists import parse_lists
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.table import Table

_ONE_HOT = re.compile(r"(?i)(y|label|class|target)(?:[_. =:-]+|\[|(?=\d))([^\]]+)\]?")


def one_hot_labels(
    table: Table, names: list[str], intake: Intake
) -> tuple[list[str], pl.Series] | None:
    """Columns such as label_good and label_fraud, of which a row has at most one set."""
    matches = [match for name in names if (match := _ONE_HOT.fullmatch(name))]
    matches = [match for match in matches if match[1] == matches[0][1]]
    columns = [table.frame[match[0]] for match in matches]
    if len(columns) < 2 or not all(map(is_plain, columns)):
        return None
    texts = [without_point(without_missing_words(clean(column))) for column in columns]
    flags = [parse_booleans(text) for text in texts]
    readable = all(flag.count() == text.count() for flag, text in zip(flags, texts, strict=True))
    places = _hot_places(np.column_stack([flag.fill_null(0).to_numpy() for flag in flags]))
    if not readable or places is None:
        return None
    used = [match[0] for match in matches]
    intake.warn(
        "columns_guessed",
        f"Read {listed(used)} of {table.title} as one-hot classes. If they are features, name them "
        "in feature_columns, or set label_column.",
    )
    return used, Categories(places, tuple(match[2] for match in matches)).as_text().rename("label")


def _hot_places(flags: NDArray[Any]) -> NDArray[np.int32] | None:
    """Where each row has its one 1, or `UNLABELLED` if it has none; None unless all are so."""
    hot = flags == 1
    if not (hot | (flags == 0)).all() or hot.sum(axis=1).max(initial=0) != 1:
        return None
    return np.where(hot.any(axis=1), hot.argmax(axis=1), UNLABELLED).astype(np.int32)


def without_one_hot(column: pl.Series) -> pl.Series:
    """Cells such as [0, 1, 0] as the position of their 1."""
    lists = column.arr.to_list() if column.dtype == pl.Array else column
    if column.dtype == pl.String and column.drop_nulls().head(1).str.starts_with("[").any():
        parsed = parse_lists(clean(column))
        lists = column if parsed is None else parsed
    if lists.dtype != pl.List or len(widths := lists.list.len().drop_nulls().unique()) != 1:
        return column
    cells = lists.drop_nulls().explode()
    if widths[0] < 2 or not is_plain(cells):
        return column
    flags = np.zeros((len(column), widths[0]))
    flags[lists.is_not_null().to_numpy()] = (
        cells.cast(pl.Float64, strict=False).to_numpy().reshape(-1, widths[0])
    )
    if (places := _hot_places(flags)) is None:
        return column
    return Categories(places, tuple(map(str, range(widths[0])))).as_text().rename(column.name)
