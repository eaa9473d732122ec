"""Finds nodes by id in a few microseconds, with 16 bytes a node where a dict needs over 100."""

import numpy as np
import polars as pl

from steadygraph.ingest.columns.ids import loosely
from steadygraph.models.serving.rows import Positions

_SHORTEST_CODE = 10
"""No shorter id of letters and digits is an address, a hash or an IBAN."""


class IdIndex:
    """As in an append, an id may be in another spelling, such as an IBAN with spaces."""

    def __init__(self, ids: pl.Series) -> None:
        self._exact, loose = _HashedIds(ids), loosely(ids)
        self._loose = self._exact if loose.equals(ids) else _HashedIds(loose)

    def find(self, ids: list[str]) -> Positions:
        """The position of each id, or -1."""
        nodes = self._exact.find(ids)
        if others := [at for at in np.flatnonzero(nodes < 0) if self._may_be_respelt(ids[at])]:
            names = loosely(pl.Series([ids[at] for at in others], dtype=pl.String))
            nodes[others] = self._loose.find(names.to_list())
        return nodes

    def _may_be_respelt(self, name: str) -> bool:
        is_plain = name.isascii() and name.isalnum() and len(name) < _SHORTEST_CODE
        return self._loose is not self._exact or not is_plain


class _HashedIds:
    def __init__(self, ids: pl.Series) -> None:
        self._ids = ids
        hashes = np.fromiter(map(hash, ids), np.int64, len(ids))
        self._order = np.argsort(hashes)
        self._hashes = hashes[self._order]

    def find(self, ids: list[str]) -> Positions:
        """The position of each id that occurs exactly once, or -1."""
        hashes = list(map(hash, ids))
        firsts, ends = (
            self._hashes.searchsorted(hashes, side).tolist() for side in ("left", "right")
        )
        return np.array(list(map(self._among, ids, firsts, ends)), np.int64)

    def _among(self, name: str, first: int, end: int) -> int:
        found = [node for node in self._order[first:end].tolist() if self._ids[node] == name]
        return int(found[0]) if len(found) == 1 else -1
