"""Model downloads with changed parts and right checksums. One that is taken must then work."""

import io
import json
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from operator import methodcaller
from pathlib import Path
from random import Random
from shutil import copytree
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from safetensors.numpy import load, save

from benchmarks.fuzz.documents import changed
from benchmarks.fuzz.fixtures import REQUESTS
from benchmarks.fuzz.online import answer, trained
from benchmarks.fuzz.target import LIMITS, Target
from steadygraph.config.upload import UploadOptions
from steadygraph.errors import InvalidInputError
from steadygraph.graphs.log import Log
from steadygraph.graphs.storage import load_graph, save_graph
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.report import report
from steadygraph.models.serving.online_model import OnlineModel
from steadygraph.models.serving.stored_model import StoredModel
from steadygraph.schemas.graphs import GraphInfo
from steadygraph.schemas.models import ModelCard
from steadygraph.store.model_bundle import pack
from steadygraph.store.uploaded_nodes import uploaded_edges, uploaded_nodes
from steadygraph.workers.importer import check_import

_EDIT_BYTES = 4
_ARRAY_EDITS: list[Callable[[NDArray[Any]], Any]] = [
    *(np.zeros_like, np.flip, np.transpose, np.ravel, lambda a: a[None], lambda a: a.sum()),
    *(lambda a: a.ravel()[1:], lambda a: a.ravel()[:0], lambda a: np.tile(a, 2)),
    *(methodcaller("astype", kind) for kind in ("f2", "f8", "i1", "i8", "u8", "?")),
]
_FRAME_EDITS: list[Callable[[pl.DataFrame], pl.DataFrame]] = [
    lambda frame: frame[1:],
    lambda frame: frame.shift(),
    lambda frame: frame.select(pl.all().name.suffix("x")),
    lambda frame: frame.select(pl.all().rank()),
    lambda frame: frame.select(pl.all().cast(pl.String).cast(pl.Binary)),
    lambda frame: frame.select(pl.all().repeat_by(2)),
    lambda frame: frame.select(pl.all().gather([0] * frame.height)),
]


def _changed_array(array: NDArray[Any], random: Random) -> NDArray[Any]:
    with np.errstate(all="ignore"):
        if random.randrange(2) or not array.size:
            return np.array(random.choice(_ARRAY_EDITS)(array), order="C")
        odd = np.array(random.choice([np.nan, np.inf, -1, -2, 0, 1, 61, 2**31 - 1, 3e38, 1e-44]))
        array = array.copy()
        one = random.randrange(array.size)
        array.flat[random.choice([slice(None), slice(one, one + 1)])] = odd.astype(array.dtype)
    return array


def _changed_file(path: Path, random: Random) -> bytes:
    body, buffer = path.read_bytes(), io.BytesIO()
    if path.suffix == ".json":
        return json.dumps(changed(json.loads(body), random)).encode()
    if path.suffix == ".safetensors":
        arrays = load(body)
        name = random.choice(sorted(arrays))
        return bytes(save(arrays | {name: _changed_array(arrays[name], random)}))
    if path.suffix == ".npy":
        np.save(buffer, _changed_array(np.load(path), random))
    else:
        random.choice(_FRAME_EDITS)(pl.read_parquet(body)).write_parquet(buffer)
    return buffer.getvalue()


def _scratched(body: bytes, random: Random) -> bytes:
    """Mostly near an end, where headers and footers are."""
    at = random.choice([random.randrange(len(body)), random.randrange(-300, 130)]) % len(body)
    return body[:at] + random.randbytes(1) + body[at + 1 :]


def _bundle(folder: Path, info: GraphInfo, edits: bytes) -> bytes:
    """Every few bytes of `edits` seed one change."""
    files = sorted(folder.glob("*/*"))
    shares = [
        (20 if "model" in path.parts[-2] else 1) * (1 + 3 * (path.suffix == ".json"))
        for path in files
    ]
    random = Random(edits)
    for start in range(0, min(len(edits), 3 * _EDIT_BYTES), _EDIT_BYTES):
        own = Random(edits[start : start + _EDIT_BYTES])
        (path,) = own.choices(files, shares)
        with suppress(Exception):  # An earlier change has left nothing to read.
            whole = own.randrange(10)
            path.write_bytes(
                _changed_file(path, own) if whole else _scratched(path.read_bytes(), own)
            )
    packed = b"".join(pack(folder / "model", None, (info, folder / "graph")))
    return _scratched(packed, random) if edits and not random.randrange(10) else packed


def prepare(fixtures: Path) -> Target:
    """The first byte of an input chooses the model."""
    infos = []
    for number, (model, graph) in enumerate(trained(fixtures)):
        model.save(fixtures / str(number) / "model")
        save_graph(graph, fixtures / str(number) / "graph")
        profile = report(Log.of(graph), Intake(UploadOptions(), LIMITS, fixtures))
        fields = {"id": None, "name": "g", "created_at": datetime.now(UTC), "profile": profile}
        infos.append(GraphInfo.model_validate({**fields, "warnings": []}))

    def run(data: bytes, folder: Path) -> None:
        number, bundle = data[0] % len(infos), folder / "sent.zip"
        parts = copytree(fixtures / str(number), folder / "parts")
        bundle.write_bytes(_bundle(parts, infos[number], data[1:]))
        paths = {"bundle": bundle, "model_folder": folder / "m", "graph_folder": folder / "g"}
        request = {name: str(path) for name, path in paths.items()}
        taken = check_import(request | {"limits": LIMITS.model_dump()}, print)
        ModelCard.model_validate_json(json.dumps(taken["card"]))
        graph = load_graph(folder / "g")
        uploaded_nodes(graph, None, 0, 3), uploaded_edges(graph, None, None, 0, 3)
        try:
            online = OnlineModel(StoredModel.load(folder / "m"), graph)
        except InvalidInputError as error:
            raise AssertionError("It was taken, and cannot be loaded.") from error
        for body in REQUESTS[:3]:
            with suppress(InvalidInputError):
                answer(online, json.dumps(body))

    def mutate(data: bytes, random: Random) -> bytes:
        return data[: random.choice([1, 1, 1 + _EDIT_BYTES])] + random.randbytes(_EDIT_BYTES)

    return Target([bytes([number]) for number in range(len(infos))], run, mutate)
