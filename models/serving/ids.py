"""Finds nodes by id in a few microseconds, with 16 bytes a node where a dict needs over 100."""

import re
from functools import lru_cache
from itertools import count

import numpy as np
import polars as pl

from steadygraph.ingest.columns.ids import loosely
from steadygraph.models.serving.rows import Positions

_PLAIN = re.compile(r"([\w ]+:)?(\w{1,9}|\d{1,31})", re.ASCII)
"""Such an id is no address, hash or IBAN, and so has only one spelling."""


class IdIndex:
    """As in an append, an id may be in another spelling, such as an IBAN with spaces."""

    def __init__(self, ids: pl.Series) -> None:
        self._exact, loose = _HashedIds(ids), loosely(ids)
        self._loose = self._exact if loose.equals(ids) else _HashedIds(loose)
        self._stored, self.added = ids, list[str]()
        self._places: dict[str, int] = {}

    def __len__(self) -> int:
        return len(self._stored) + len(self.added)

    def __getitem__(self, node: int) -> str:
        stored = len(self._stored)
        return str(self._stored[node] if node < stored else self.added[node - stored])

    def add(self, ids: list[str], exact: int = 0) -> None:
        """New nodes, which take the next positions. The first `exact` have no other spelling."""
        self._places.update(zip(_keys(*ids[exact:]), count(len(self) + exact)))
        self._places.update(zip(ids, count(len(self))))
        self.added += ids

    def find(self, ids: list[str], exact: bool = False) -> Positions:
        """The position of each id, or -1."""
        nodes = self._among(self._exact, ids)
        if not exact and len(others := np.flatnonzero(nodes < 0)):
            nodes[others] = self._among(self._loose, _keys(*(ids[at] for at in others)))
        return nodes

    def place(self, ids: list[str], first: int) -> tuple[Positions, list[str]]:
        """As `find`, but unknown ids are numbered from `first`. Also gives those."""
        distinct = list(dict.fromkeys(ids))
        nodes = dict(zip(distinct, self.find(distinct).tolist(), strict=True))
        new: dict[str, tuple[int, str]] = {}
        unknown = [name for name in distinct if nodes[name] < 0]
        for name, key in zip(unknown, _keys(*unknown), strict=True):
            nodes[name] = new.setdefault(key, (first + len(new), name))[0]
        return np.array([nodes[name] for name in ids], np.int64), [name for _, name in new.values()]

    def _among(self, stored: "_HashedIds", ids: list[str]) -> Positions:
        added = np.array([self._places.get(name, -1) for name in ids], np.int64)
        return np.maximum(stored.find(ids), added)


@lru_cache(1)  # A new id is looked for, numbered and added in turn.
def _keys(*ids: str) -> list[str]:
    """The same for all spellings. Polars costs more than the rest of an event, so it is spared."""
    if all(map(_PLAIN.fullmatch, ids)):
        return list(ids)
    return loosely(pl.Series(ids, dtype=pl.String)).to_list()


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
        if first == end:
            return -1
        found = [node for node in self._order[first:end].tolist() if self._ids[node] == name]
        return int(found[0]) if len(found) == 1 else -1
