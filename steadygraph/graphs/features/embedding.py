"""Columns of prose as further numbers, made by a sentence model that the caller supplies."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.cells import as_text, is_plain
from steadygraph.graphs.features.prose import Prose
from steadygraph.graphs.graph import Attributes, vector_names


class TextEncoder(Protocol):
    def fit(self, texts: Sequence[str]) -> None: ...

    def encode(self, texts: Sequence[str], remember: bool = True) -> NDArray[np.float32]:
        """A row for each text. One that is remembered costs nothing the next time."""

    def save(self, folder: Path) -> None: ...


@dataclass(frozen=True)
class Embedding:
    """Column `title` gains the numbers `title[0]`, `title[1]`, ... No text counts as empty text."""

    encoder: TextEncoder
    columns: tuple[str, ...]

    @classmethod
    def fit(cls, encoder: TextEncoder, attributes: Attributes, prose: Sequence[Prose]) -> Self:
        if not (columns := tuple(terms.column for terms in prose)):
            raise InvalidInputError(
                "text_model has nothing to read: the graph has no column of prose. Upload it with "
                "text_columns naming one.",
                code="no_text",
            )
        encoder.fit([text for name in columns for text in attributes.texts[name].drop_nulls()])
        return cls(encoder, columns)

    def added_to(self, attributes: Attributes) -> Attributes:
        held: list[pl.Series] = [*attributes.others, *attributes.texts]
        given = {column.name.casefold(): column for column in held if is_plain(column)}
        blocks, names = [attributes.numbers], attributes.number_names
        for name in self.columns:
            if (column := given.get(name.casefold())) is not None:
                blocks.append(self.encoder.encode(as_text(column).fill_null("").to_list()))
                names += vector_names(name, blocks[-1].shape[1])
        if isinstance(attributes.numbers, np.ndarray):
            return replace(attributes, numbers=np.hstack(blocks), number_names=names)
        numbers = sparse.hstack([sparse.csr_array(block) for block in blocks], format="csr")
        return replace(attributes, numbers=numbers, number_names=names)
