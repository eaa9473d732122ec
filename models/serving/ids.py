"""Finds nodes by id in a few microseconds, with 16 bytes a node where a dict needs over 100."""

import numpy as np
import polars as pl

from steadygraph.models.serving.rows import Positions


class IdIndex:
    def __init__(self, ids: pl.Series) -> None:
        self._ids = ids
        hashes = np.fromiter(map(hash, ids), np.int64, len(ids))
        self._order = np.argsort(hashes)
        self._hashes = hashes[self._order]

    def find(self, ids: list[str]) -> Positions:
        """The position of each id, or -1."""
        hashes = list(map(hash, ids))
        firsts, ends = (
            self._hashes.searchsorted(hashes, side).tolist() for side in ("left", "right")
        )
        return np.array(list(map(self._among, ids, firsts, ends)), np.int64)

    def _among(self, name: str, first: int, end: int) -> int:
        candidates: list[int] = self._order[first:end].tolist()
        return next((node for node in candidates if self._ids[node] == name), -1)
