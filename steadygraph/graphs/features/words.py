"""Bag-of-words columns: telling them from measurements, and normalising their rows."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.graphs.graph import Matrix

FEWEST_WORDS = 50
DENSEST_BAG = 0.4
"""The median row of a bag of words fills at most this share of the columns."""
DENSEST_SOUND_ROW = 0.75
"""In such a matrix a fuller row is noise, and has no say in what the columns are."""
SCALE_GAP = 20.0
WIDEST_TABLE = 1000
"""A sparse matrix with more columns than this that are not words still stays sparse."""
_SAMPLE_CELLS = 4_000_000
_RARE_FROM = 10


def sample_rows(numbers: Matrix, most: int = 50_000) -> Matrix:
    """Enough rows for statistics, always the same ones."""
    count = numbers.shape[0]
    cells = numbers.size if isinstance(numbers, np.ndarray) else numbers.nnz
    size = min(most, max(2000, _SAMPLE_CELLS * count // max(cells, 1)))
    if count <= size:
        return numbers
    return numbers[np.sort(np.random.default_rng(0).choice(count, size, replace=False))]


def of_rare_classes(labels: NDArray[np.integer]) -> NDArray[np.intp]:
    """The rows that a sample must not miss: those of classes far smaller than the largest."""
    sizes = np.bincount(labels[labels >= 0], minlength=1)
    return np.flatnonzero(np.isin(labels, np.flatnonzero(sizes * _RARE_FROM < sizes.max())))


def word_columns(numbers: Matrix) -> NDArray[np.bool_]:
    """Which columns are a bag of words: many, mostly zero, not negative and on one scale."""
    width = numbers.shape[1]
    none = np.zeros(width, dtype=bool)
    if width < FEWEST_WORDS or not numbers.shape[0]:
        return none
    sample = sample_rows(numbers)
    filled = np.asarray((sample != 0).sum(axis=1)) / width
    if np.median(filled) > DENSEST_BAG:
        return none
    sound = sparse.csr_array(sample[np.flatnonzero(filled <= DENSEST_SOUND_ROW)])
    sound.data = np.nan_to_num(sound.data)
    sound.eliminate_zeros()
    measures = _measurement_columns(sound)
    if measures.sum() > WIDEST_TABLE or (width > WIDEST_TABLE and measures.mean() > 0.25):
        return ~none
    if measures.mean() > 0.25 or width - measures.sum() < FEWEST_WORDS:
        return none
    return ~measures


def _measurement_columns(sample: sparse.csr_array) -> NDArray[np.bool_]:
    rows, width = sample.shape
    values, columns = sample.data, sample.indices.astype(np.intp)
    if not len(values):
        return np.zeros(width, dtype=bool)
    counts = np.bincount(columns, minlength=width)

    def share(chosen: NDArray[np.bool_]) -> NDArray[np.float64]:
        return np.asarray(np.bincount(columns[chosen], minlength=width) / counts.clip(1))

    used = counts > 0
    log_size = np.bincount(columns, np.log(np.abs(values)), width) / counts.clip(1)
    unlike = np.abs(log_size - np.median(log_size[used])) > np.log(SCALE_GAP)
    unlike |= share(values < 0) > 0.2
    # Beside plain flags or counts, a column that most rows fill with something else is no word.
    for is_plain in (values == 1, values == np.rint(values)):
        plain = share(is_plain) > 0.9
        if plain[used].mean() > 0.75:
            unlike |= ~plain & (counts > rows / 2)
    measures: NDArray[np.bool_] = unlike & (counts > max(1, rows / 100))
    return measures


def normalise_rows(bag: sparse.csr_array, order: int) -> sparse.csr_array:
    """Rows of unit L1 or L2 norm. Sizes are absolute, since a signed row can sum to zero."""
    rows = np.repeat(np.arange(bag.shape[0]), np.diff(bag.indptr))
    norms = np.bincount(rows, np.abs(bag.data, dtype=float) ** order, bag.shape[0]) ** (1 / order)
    norms[norms == 0] = 1
    data = (bag.data / norms[rows]).astype(np.float32)
    return sparse.csr_array((data, bag.indices, bag.indptr), shape=bag.shape)
