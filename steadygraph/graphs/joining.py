"""Edge rows and node columns from several sources, one after the other."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.graphs.edges import NO_CATEGORY, Categories, EdgeRows
from steadygraph.graphs.graph import Attributes, Matrix
from steadygraph.graphs.scratch import scratch_array
from steadygraph.graphs.values import text_of


def joined_rows(parts: Sequence[EdgeRows]) -> EdgeRows:
    """What a part lacks is missing in its rows. The first to name a role's column decides."""
    if len(parts) == 1:
        return parts[0]
    weight = next((part.weight_column for part in parts if part.weight_column), None)
    numbers = [
        {
            weight if name == part.weight_column else name: values
            for name, values in part.numbers.items()
        }
        for part in parts
    ]
    lengths = list(map(len, parts))
    currency = next((part.currency_column for part in parts if part.currency_column), None)
    coded = [
        {currency: part.categories[part.currency_column]} | part.categories
        if currency and part.currency_column
        else part.categories
        for part in parts
    ]
    categories = {
        name: joined_categories([own.get(name) for own in coded], lengths) for name in _names(coded)
    }
    columns = {
        name: joined_numbers([own.get(name) for own in numbers], lengths)
        for name in _names(numbers)
    }
    return replace(
        parts[-1],
        source=_end_to_end([part.source for part in parts]),
        target=_end_to_end([part.target for part in parts]),
        types=joined_categories([part.types for part in parts], lengths),
        times=joined_numbers([part.times for part in parts], lengths),
        numbers={name: values for name, values in columns.items() if values is not None},
        categories={name: values for name, values in categories.items() if values is not None},
        weight_column=weight,
        amount_column=next((part.amount_column for part in parts if part.amount_column), None),
        currency_column=currency,
        unused=_joined_frames([part.unused for part in parts], lengths),
        flags=_names(part.flags for part in parts),
    )


def joined_categories(
    parts: Sequence[Categories | None], lengths: Sequence[int]
) -> Categories | None:
    if all(part is None for part in parts):
        return None
    names = tuple(sorted(_names(part.names for part in parts if part)))
    codes = [part.recoded(names) if part else None for part in parts]
    return Categories(_filled(codes, lengths, np.int32(NO_CATEGORY)), names)


def joined_numbers(
    parts: Sequence[NDArray[np.float64] | None], lengths: Sequence[int]
) -> NDArray[np.float64] | None:
    return (
        None if all(part is None for part in parts) else _filled(parts, lengths, np.float64("nan"))
    )


def joined_attributes(parts: Sequence[Attributes]) -> Attributes:
    names = _names(part.number_names for part in parts)
    lengths = [part.numbers.shape[0] for part in parts]
    as_sparse = sparse.issparse(next((part.numbers for part in parts if part.number_names), None))
    blocks = [_in_columns(part, names, as_sparse) for part in parts]
    numbers = sparse.vstack(blocks, format="csr") if as_sparse else _end_to_end(blocks)
    texts = _joined_frames([part.texts for part in parts], lengths)
    others = _joined_frames([part.others for part in parts], lengths)
    # A column that had no values is held as empty text, until it turns out to be something else.
    settled = {*names, *texts.columns}.intersection(others.columns)
    return Attributes(
        numbers,
        names,
        pl.DataFrame([column for column in others if column.name not in settled]),
        texts,
    )


def padded(values: NDArray[Any] | None, count: int, blank: Any) -> NDArray[Any]:
    """A copy with so many entries."""
    longer = np.full(count, blank)
    if values is not None:
        longer[: len(values)] = values
    return longer


def _in_columns(attributes: Attributes, names: tuple[str, ...], as_sparse: bool) -> Matrix:
    """A column that it lacks is missing, or in a sparse matrix zero."""
    numbers, shape = attributes.numbers, (attributes.numbers.shape[0], len(names))
    if attributes.number_names == names and sparse.issparse(numbers) == as_sparse:
        return numbers
    places = {name: place for place, name in enumerate(names)}
    columns = np.array([places[name] for name in attributes.number_names], np.int32)
    if as_sparse:
        own = sparse.csr_array(numbers)
        return sparse.csr_array(
            (own.data, columns[own.indices], own.indptr), shape
        ).sorted_indices()
    matrix = np.full(shape, np.nan, np.float32)
    matrix[:, columns] = numbers if isinstance(numbers, np.ndarray) else numbers.toarray()
    return matrix


def _names(groups: Iterable[Iterable[Any]]) -> tuple[Any, ...]:
    return tuple(dict.fromkeys(name for group in groups for name in group))


def _filled(
    parts: Sequence[NDArray[Any] | None], lengths: Sequence[int], blank: Any
) -> NDArray[Any]:
    pairs = zip(parts, lengths, strict=True)
    return _end_to_end([np.full(length, blank) if part is None else part for part, length in pairs])


def _end_to_end(parts: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """A large result may be paged out, as the stored arrays that it is made of may."""
    shape = (sum(map(len, parts)), *parts[0].shape[1:])
    return np.concatenate(parts, out=scratch_array(shape, parts[0].dtype))


def _joined_frames(frames: list[pl.DataFrame], lengths: Sequence[int]) -> pl.DataFrame:
    columns = []
    for name in _names(frame.columns for frame in frames):
        parts = [frame[name] if name in frame and frame[name].count() else None for frame in frames]
        dtypes = {part.dtype for part in parts if part is not None}
        dtype = dtypes.pop() if len(dtypes) == 1 else pl.String()
        pieces = [
            pl.Series(name, dtype=dtype).clear(length) if part is None else _as(part, dtype)
            for part, length in zip(parts, lengths, strict=True)
        ]
        columns.append(pl.concat(pieces))
    return pl.DataFrame(columns)


def _as(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    if column.dtype != dtype and column.dtype.is_nested():
        return pl.Series(column.name, map(text_of, column.to_list()), dtype)
    return column.cast(dtype)
