"""Texts as a few numbers each: the main components of a sentence model's vectors."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from hashlib import blake2b
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save

from steadygraph.models.features.text.network import SentenceNetwork

WIDTH = 64
_SAMPLE_TEXTS = 5_000
_TEXTS_BETWEEN_CALLS = 256
_DESCRIPTION = "text_model.json"
_WEIGHTS = "text_model.safetensors"
_VECTORS = "text_vectors.safetensors"

Vectors = NDArray[np.float32]


@dataclass
class SentenceEncoder:
    network: SentenceNetwork
    still_working: Callable[[], None] = lambda: None
    """Called now and then, as a large graph's texts take long."""
    projection: Vectors | None = None
    known: dict[int, Vectors] = field(default_factory=dict)
    """By the text's digest. Stored with a model, so that loading it embeds nothing again."""

    def fit(self, texts: Sequence[str]) -> None:
        distinct = list(dict.fromkeys(texts))
        sample = distinct[:: -(-len(distinct) // _SAMPLE_TEXTS)]
        vectors = np.vstack([self._embedded(batch) for batch in _batches(sample)])
        centred = vectors - vectors.mean(axis=0)
        axes = np.linalg.eigh(centred.T @ centred)[1][:, ::-1]
        self.projection = np.ascontiguousarray(axes[:, : max(1, min(WIDTH, len(sample) - 1))])
        self.known = dict(zip(map(_digest, sample), vectors @ self.projection, strict=True))

    def encode(self, texts: Sequence[str], remember: bool = True) -> Vectors:
        assert self.projection is not None
        digests = list(map(_digest, texts))
        new = {key: text for key, text in zip(digests, texts, strict=True) if key not in self.known}
        found = self.known if remember else {}
        for batch in _batches(sorted(new.values(), key=len)):
            vectors = self._embedded(batch) @ self.projection
            found.update(zip(map(_digest, batch), vectors, strict=True))
        rows = [found[key] if key in new else self.known[key] for key in digests]
        return np.array(rows, np.float32).reshape(len(texts), self.projection.shape[1])

    def _embedded(self, texts: Sequence[str]) -> Vectors:
        self.still_working()
        return self.network.embed(texts)

    def save(self, folder: Path) -> None:
        assert self.projection is not None
        (folder / _DESCRIPTION).write_text(json.dumps(self.network.description))
        (folder / _WEIGHTS).write_bytes(save(self.network.weights()))
        digests, vectors = np.fromiter(self.known, np.uint64), np.array(list(self.known.values()))
        arrays: dict[str, NDArray[Any]] = {"digests": digests, "vectors": vectors}
        arrays["projection"] = self.projection
        (folder / _VECTORS).write_bytes(save(arrays))

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        """None if the stored model has no sentence model."""
        if not (folder / _DESCRIPTION).exists():
            return None
        description = json.loads((folder / _DESCRIPTION).read_bytes())
        network = SentenceNetwork.restore(description, load_file(folder / _WEIGHTS))
        arrays = load_file(folder / _VECTORS)
        projection, vectors = arrays["projection"], arrays["vectors"]
        if projection.shape != (network.width, vectors.shape[1]) or not np.isfinite(vectors).all():
            raise ValueError("its text vectors do not fit its text model")
        known = dict(zip(arrays["digests"].tolist(), vectors, strict=True))
        return cls(network, projection=projection, known=known)


def _digest(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest())


def _batches(texts: list[str]) -> list[list[str]]:
    step = _TEXTS_BETWEEN_CALLS
    return [texts[start : start + step] for start in range(0, len(texts), step)]
