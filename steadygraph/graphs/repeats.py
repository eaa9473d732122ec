"""Edge rows that several files share, as exports of overlapping periods do."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadygraph.graphs.chunks import chunks
from steadygraph.graphs.edges import EdgeRows


def shared_rows(rows: EdgeRows, starts: Sequence[int]) -> NDArray[np.intp]:
    """The rows with a time that an earlier file has too. Each file begins at one of `starts`."""
    if rows.times is None or len(starts) < 2:
        return np.empty(0, np.intp)
    files = np.split(rows.times, starts[1:])
    firsts = np.array([np.fmin.reduce(times, initial=np.inf) for times in files])
    lasts = np.array([np.fmax.reduce(times, initial=-np.inf) for times in files])
    # Only rows in a period that another file covers are compared, which are usually few.
    doubtful = []
    for at, times in enumerate(files):
        others = (firsts <= lasts[at]) & (lasts >= firsts[at]) & (np.arange(len(files)) != at)
        low, high = firsts[others].min(initial=np.inf), lasts[others].max(initial=-np.inf)
        doubtful.append(starts[at] + np.flatnonzero((times >= low) & (times <= high)))
    return repeats_among(rows, np.concatenate(doubtful), starts)


def repeats_among(
    rows: EdgeRows, among: NDArray[np.intp], starts: Sequence[int]
) -> NDArray[np.intp]:
    """Those of these rising rows that an earlier file has too, in every column.

    What one file has twice happened twice, so a file's second copy repeats only a second copy."""
    digests = np.empty(len(among), np.uint64)
    for chunk in chunks(len(among), 2**20):
        part = rows.take(among[chunk])
        unused = part.unused.hash_rows().to_numpy() if part.unused.width else 0
        digests[chunk] = part.digests() ^ unused
    ordered = np.sort(digests)
    twice = pl.Series(digests).is_in(pl.Series(ordered[1:][ordered[1:] == ordered[:-1]]).implode())
    among = among[twice.to_numpy()]
    copies = pl.DataFrame(
        {
            "digest": digests[twice.to_numpy()],
            "source": rows.source[among],  # Among billions of pairs of rows, two may hash alike.
            "file": np.searchsorted(starts, among, side="right"),
        }
    ).with_columns(copy=pl.int_range(pl.len()).over("digest", "source", "file"))
    is_first = copies.select(pl.struct("digest", "source", "copy").is_first_distinct())
    return np.asarray(among[~is_first.to_series().to_numpy()])
