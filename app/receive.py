"""Streams a request's body to disk. Nothing here parses the files it receives."""

from collections.abc import AsyncIterator, Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from anyio import to_thread
from fastapi import Request
from multipart import (
    MultipartError,
    MultipartSegment,
    ParserLimitReached,
    PushMultipartParser,
    parse_options_header,
)

from steadygraph.errors import InvalidInputError, TooLargeError

_MAX_OPTION_BYTES = 2**20
_MOST_PARTS = 25_000
_MOST_FILES = 1_000
_WRITE_BYTES = 2**20
_SUFFIXES = {
    "application/json": ".json",
    "application/x-ndjson": ".jsonl",
    "text/csv": ".csv",
    "text/tab-separated-values": ".tsv",
}


class File(NamedTuple):
    field: str
    path: Path
    name: str
    """The name that the user gave it."""


class Received(NamedTuple):
    files: list[File]
    options: list[tuple[str, str]]


def file_schema(description: str, example: str) -> dict[str, object]:
    """How the OpenAPI document describes a form's file."""
    return {"type": "string", "format": "binary", "description": description, "examples": [example]}


async def receive_files(
    request: Request, folder: Path, file_fields: Collection[str], max_bytes: int
) -> Received:
    """Save a multipart form's files in `folder`. Any other body counts as the field `file`."""
    media_type, parameters = parse_options_header(request.headers.get("content-type", ""))
    blocks = _blocks(request, max_bytes)
    if media_type == "multipart/form-data":
        return await _read_form(_Form(folder, file_fields), parameters.get("boundary", ""), blocks)
    path = folder / "file"
    with path.open("wb") as file:
        async for block in blocks:
            await to_thread.run_sync(file.write, block)
    return Received([File("file", path, "graph" + _SUFFIXES.get(media_type, ""))], [])


async def _blocks(request: Request, max_bytes: int) -> AsyncIterator[bytes]:
    too_large = TooLargeError(
        f"The upload is larger than the limit max_upload_bytes ({max_bytes:,}). "
        "Compress it, or have the limit raised."
    )
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise too_large
    received, pending = 0, bytearray()
    async for chunk in request.stream():
        received += len(chunk)
        if received > max_bytes:
            raise too_large
        pending += chunk
        if len(pending) >= _WRITE_BYTES:
            yield bytes(pending)
            pending.clear()
    yield bytes(pending)


async def _read_form(form: "_Form", boundary: str, blocks: AsyncIterator[bytes]) -> Received:
    try:
        # Latin-1 lets any bytes through, for `_text` to read.
        with PushMultipartParser(
            boundary, max_segment_count=_MOST_PARTS, header_charset="latin-1"
        ) as parser:
            async for block in blocks:
                await to_thread.run_sync(form.write, parser.parse(block))
    except ParserLimitReached as error:
        raise TooLargeError(f"The multipart form passes a limit: {error}.") from None
    except MultipartError as error:
        cause = "it ends before its closing boundary" if "end of" in str(error) else error.args[0]
        raise _malformed(cause) from None
    return Received(form.files, [(name, _text(value)) for name, value in form.options])


class _Form:
    """Writes each file part straight to its place, where Starlette would spool and copy it."""

    def __init__(self, folder: Path, file_fields: Collection[str]) -> None:
        self.files: list[File] = []
        self.options: list[tuple[str, bytearray]] = []
        self._folder = folder
        self._file_fields = file_fields
        self._path: Path | None = None
        self._option_bytes = 0

    def write(self, events: Iterable[MultipartSegment | bytes | None]) -> None:
        for event in events:
            if isinstance(event, MultipartSegment):
                self._path = self._begin(event)
            elif event and self._path:
                with self._path.open("ab") as file:
                    file.write(event)
            elif event:
                self.options[-1][1].extend(event)
                self._option_bytes += len(event)
            if self._option_bytes > _MAX_OPTION_BYTES:
                raise TooLargeError(
                    f"The form's options pass the limit of {_MAX_OPTION_BYTES:,} bytes. "
                    f"Send data in the fields {', '.join(self._file_fields)}."
                )

    def _begin(self, part: MultipartSegment) -> Path | None:
        name = _text(part.name.encode("latin-1"))
        if name in self._file_fields:
            if len(self.files) == _MOST_FILES:
                raise TooLargeError(f"A form may hold {_MOST_FILES:,} files. Send one archive.")
            path = self._folder / f"{name}-{len(self.files)}"
            path.touch()
            self.files.append(File(name, path, _text((part.filename or name).encode("latin-1"))))
            return path
        if part.filename is not None:
            known = ", ".join(self._file_fields)
            raise InvalidInputError(
                f"The form field {name!r} takes no file; those that do are {known}.",
                code="unknown_field",
            )
        self.options.append((name, bytearray()))
        self._option_bytes += len(name)
        return None


def _text(data: bytes | bytearray) -> str:
    return data.decode(errors="replace")


def _malformed(cause: str) -> InvalidInputError:
    return InvalidInputError(f"The multipart form cannot be read: {cause}.", code="malformed_form")
