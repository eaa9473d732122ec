"""A model as one zip file, for download and import.

It holds the model's files, optionally its training graph under `graph/`, and `manifest.json`
with the SHA-256 of each.
"""

import hashlib
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import orjson
from pydantic import BaseModel, ValidationError

from steadygraph.errors import InvalidInputError, TooLargeError
from steadygraph.graphs.wording import quote
from steadygraph.schemas.graphs import GraphInfo
from steadygraph.store.export import Pipe

FORMAT = "steadygraph-model"
FORMAT_VERSION = 1

_MANIFEST = "manifest.json"
_MEMBER = re.compile(r"(graph/)?([a-z0-9_-]{1,60}\.(?:json|safetensors|npy|parquet|arrow|txt))")
_MOST_MEMBERS = 4096
_MOST_MANIFEST_BYTES = 64 * 2**20
_BLOCK_BYTES = 2**20
_UNREADABLE = (
    zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError,
    OSError, ValueError, OverflowError,
)  # fmt: skip


class Manifest(BaseModel):
    format: str = FORMAT
    format_version: int = FORMAT_VERSION
    sha256: dict[str, str]
    graph: GraphInfo | None
    name: str | None = None


def pack(model: Path, name: str | None, graph: tuple[GraphInfo, Path] | None) -> Iterator[bytes]:
    """The zip file in pieces. Files are opened at once, so deleting them cannot cut it short."""
    folders = {"": model} if graph is None else {"": model, "graph/": graph[1]}
    with ExitStack() as stack:
        files = {
            prefix + path.name: stack.enter_context(path.open("rb"))
            for prefix, folder in folders.items()
            for path in sorted(folder.iterdir())
            if _MEMBER.fullmatch(path.name)
        }
        return _pieces(files, name, None if graph is None else graph[0], stack.pop_all())


def unpack(bundle: Path, model: Path, graph: Path, most_bytes: int) -> Manifest:
    """Fill the two folders with the files whose checksums hold. Their content is not checked."""
    try:
        archive = zipfile.ZipFile(bundle)
    except _UNREADABLE:
        raise damaged("it is not a whole zip file") from None
    with archive:
        manifest = _read_manifest(archive)
        members = [_member(archive, name) for name in manifest.sha256]
        if sum(member.file_size for member in members) > most_bytes:
            raise TooLargeError(
                f"The model expands past the limit max_expanded_bytes ({most_bytes:,}). "
                "Download it with include_graph=false, or have the limit raised."
            )
        for member, checksum in zip(members, manifest.sha256.values(), strict=True):
            if (parts := _MEMBER.fullmatch(member.filename)) is None:
                raise damaged(f"{quote(member.filename)} is no part of a model")
            target = (graph if parts[1] else model) / parts[2]
            if _copy(_blocks(archive, member), target) != checksum:
                raise damaged(f"the checksum of {member.filename} is wrong")
    return manifest


def damaged(cause: str) -> InvalidInputError:
    return InvalidInputError(
        f"The model file is damaged: {cause}. Send the file from GET /v1/models/{{id}}/download, "
        "unchanged.",
        code="damaged_model",
    )


def _pieces(
    files: Mapping[str, IO[bytes]],
    model_name: str | None,
    graph: GraphInfo | None,
    stack: ExitStack,
) -> Iterator[bytes]:
    pipe, checksums = Pipe(), {}
    with stack, zipfile.ZipFile(pipe, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, file in files.items():
            digest = hashlib.sha256()
            with archive.open(name, "w", force_zip64=True) as member:
                while block := file.read(_BLOCK_BYTES):
                    digest.update(block)
                    member.write(block)
                    yield pipe.drain()
            checksums[name] = digest.hexdigest()
        manifest = Manifest(sha256=checksums, graph=graph, name=model_name)
        archive.writestr(_MANIFEST, manifest.model_dump_json(indent=2))
    yield pipe.drain()


def _read_manifest(archive: zipfile.ZipFile) -> Manifest:
    member = _member(archive, _MANIFEST)
    if member.file_size > _MOST_MANIFEST_BYTES:
        raise damaged(f"{_MANIFEST} is too long")
    text = b"".join(_blocks(archive, member))
    try:
        fields = orjson.loads(text)  # Unlike pydantic, it refuses NaN and Infinity.
        if fields["format"] != FORMAT:
            raise damaged(f"{_MANIFEST} describes something else")
        if fields["format_version"] > FORMAT_VERSION:
            raise InvalidInputError(
                f"This model file has format {quote(fields['format_version'])}, and this release "
                f"reads formats up to {FORMAT_VERSION}. Upgrade steadygraph.",
                code="unsupported_version",
            )
        manifest = Manifest.model_validate_json(text, strict=True)
    except (orjson.JSONDecodeError, ValidationError, LookupError, TypeError):
        raise damaged(f"{_MANIFEST} cannot be read") from None
    if len(manifest.sha256) > _MOST_MEMBERS:
        raise damaged(f"{_MANIFEST} lists too many files")
    return manifest


def _member(archive: zipfile.ZipFile, name: str) -> zipfile.ZipInfo:
    try:
        return archive.getinfo(name)
    except KeyError:
        raise damaged(f"it lacks {quote(name)}") from None


def _blocks(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    # `zipfile` stops at a member's stated size, but bounds its work for these two methods only.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise damaged(f"{member.filename} is packed by a method other than deflate")
    try:
        with archive.open(member) as file:
            while block := file.read(_BLOCK_BYTES):
                yield block
    except _UNREADABLE:
        raise damaged(f"{member.filename} cannot be unpacked") from None


def _copy(blocks: Iterator[bytes], target: Path) -> str:
    digest = hashlib.sha256()
    target.parent.mkdir(exist_ok=True)
    with target.open("wb") as file:
        for block in blocks:
            digest.update(block)
            file.write(block)
    return digest.hexdigest()
