"""Free text as a bag of its words, each weighted by how rare it is."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.graphs.features.vocabulary import Vocabulary

MOST_TERMS = 20_000
MOST_CHARACTERS = 20_000
"""The rest of a longer text is not read."""
STEM_LETTERS = 5
"""A word also counts by its beginning, which joins its inflections in most languages."""
_SAMPLE_TEXTS = 100_000
_TEXTS_AT_ONCE = 20_000
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
# Korean has spaces, but joins particles to its short words.
_PAIRED = rf"[{_UNSPACED}\p{{Hangul}}]"
_LETTER = rf"[\p{{L}}\p{{M}}\p{{N}}--{_UNSPACED}]"


@dataclass(frozen=True)
class Prose(Vocabulary):
    """`values` are terms, and a text has 1 for each that occurs in it."""

    weights: tuple[float, ...] = ()
    """Each term's inverse document frequency."""

    @classmethod
    def of_column(cls, column: pl.Series) -> Self:
        texts = column.drop_nulls()
        texts = texts.sample(_SAMPLE_TEXTS, seed=0) if len(texts) > _SAMPLE_TEXTS else texts
        counts = _terms(texts).explode().drop_nulls().rename("term").value_counts()
        counts = counts.sort(["count", "term"], descending=[True, False]).head(MOST_TERMS)
        # A term of one text alone says nothing about another.
        shared = counts.filter(pl.col("count") > 1)
        kept = (shared if shared.height else counts).sort("term")
        rarity = 1 + np.log((1 + len(texts)) / (1 + kept["count"].to_numpy()))
        return cls(column.name, "tags", tuple(kept["term"]), False, tuple(rarity.round(4).tolist()))

    @cached_property
    def _diagonal(self) -> NDArray[np.float32]:
        return np.array(self.weights, np.float32)

    def weighted(self, bag: sparse.csr_array) -> sparse.csr_array:
        return sparse.csr_array((self._diagonal[bag.indices], bag.indices, bag.indptr), bag.shape)

    def encode_column(self, column: pl.Series) -> tuple[sparse.csr_array, list[str]]:
        blocks = [
            Vocabulary.encode_column(self, _terms(column.slice(start, _TEXTS_AT_ONCE)))[0]
            for start in range(0, max(len(column), 1), _TEXTS_AT_ONCE)
        ]
        return _with_unknown(sparse.vstack(blocks, format="csr"), column)

    def encode_lists(self, lists: Sequence[Sequence[str]]) -> tuple[sparse.csr_array, list[str]]:
        column = pl.Series([" ".join(parts) or None for parts in lists], dtype=pl.String)
        terms = [found or () for found in _terms(column).to_list()]
        return _with_unknown(super().encode_lists(terms)[0], column)


def _with_unknown(bag: sparse.csr_array, texts: pl.Series) -> tuple[sparse.csr_array, list[str]]:
    """A few texts without a known term are usual; most of them are worth a warning."""
    unknown = texts.filter(pl.Series(np.diff(bag.indptr) == 0)).drop_nulls()
    return bag, unknown.head(100).to_list() if len(unknown) > 0.9 * texts.count() else []


def _terms(texts: pl.Series) -> pl.Series:
    """Each text's distinct words and stems; in scripts without spaces, pairs of characters."""
    text = texts.str.slice(0, MOST_CHARACTERS).str.normalize("NFKC").str.to_lowercase()
    stems = text.str.extract_all(f"{_LETTER}{{{STEM_LETTERS},}}")
    kinds = [
        text.str.extract_all(rf"{_LETTER}+|[\p{{Han}}\p{{Extended_Pictographic}}]"),
        stems.list.eval(pl.element().str.slice(0, STEM_LETTERS) + "*"),
    ]
    if text.str.contains(_PAIRED).any():
        # Matches cannot overlap, so every second pair is found after dropping a run's first sign.
        shifted = text.str.replace_all(f"{_PAIRED}({_PAIRED}*)", " ${1}")
        kinds += [part.str.extract_all(f"{_PAIRED}{{2}}") for part in (text, shifted)]
    return kinds[0].list.concat(kinds[1:]).list.unique()
