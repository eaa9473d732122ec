"""Streams a request's body to disk. Nothing here parses the files it receives."""

from collections.abc import AsyncIterator, Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from anyio import to_thread
from fastapi import Request
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from steadygraph.errors import InvalidInputError, TooLargeError

_MAX_OPTION_BYTES = 2**20
_WRITE_BYTES = 2**20
_SUFFIXES = {
    b"application/json": ".json",
    b"application/x-ndjson": ".jsonl",
    b"text/csv": ".csv",
    b"text/tab-separated-values": ".tsv",
}


@dataclass
class Received:
    files: dict[str, tuple[Path, str]] = field(default_factory=dict)
    """By form field: where the file lies, and the name that the user gave it."""
    options: list[tuple[str, str]] = field(default_factory=list)


async def receive_files(
    request: Request, folder: Path, file_fields: Collection[str], max_bytes: int
) -> Received:
    """Save a multipart form's files in `folder`. Any other body counts as the field `file`."""
    media_type, parameters = parse_options_header(request.headers.get("content-type", ""))
    blocks = _blocks(request, max_bytes)
    if media_type.lower() == b"multipart/form-data":
        return await _Form(folder, file_fields).read(parameters.get(b"boundary", b""), blocks)
    path = folder / "file"
    with path.open("wb") as file:
        async for block in blocks:
            await to_thread.run_sync(file.write, block)
    return Received({"file": (path, "graph" + _SUFFIXES.get(media_type.lower(), ""))})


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


class _Form:
    """Writes each file part straight to its place, where Starlette would spool and copy it."""

    def __init__(self, folder: Path, file_fields: Collection[str]) -> None:
        self._folder = folder
        self._file_fields = file_fields
        self._received = Received()
        self._headers = bytearray()
        self._name = ""
        self._file: BinaryIO | None = None
        self._text = bytearray()
        self._option_bytes = 0
        self._complete = False

    async def read(self, boundary: bytes, blocks: AsyncIterator[bytes]) -> Received:
        if not boundary:
            raise _malformed("its Content-Type names no boundary")
        try:
            parser = MultipartParser(
                boundary,
                {
                    "on_header_field": self._on_header,
                    "on_header_value": self._on_header,
                    "on_header_end": lambda: self._headers.extend(b"\n"),
                    "on_headers_finished": self._begin_part,
                    "on_part_data": self._on_data,
                    "on_part_end": self._end_part,
                    "on_end": self._end_form,
                },
            )
            async for block in blocks:
                await to_thread.run_sync(parser.write, block)
        except FormParserError as error:
            raise _malformed(str(error)) from None
        finally:
            if self._file is not None:
                self._file.close()
        if not self._complete:
            raise _malformed("it ends before its closing boundary")
        return self._received

    def _on_header(self, data: bytes, start: int, end: int) -> None:
        self._count_option_bytes(end - start)
        self._headers += data[start:end]

    def _begin_part(self) -> None:
        name, filename = self._disposition()
        self._name = name
        if name in self._file_fields:
            if name in self._received.files:
                raise _malformed(f"it has two {name!r} fields; send several files as one archive")
            path = self._folder / name
            self._received.files[name] = (path, filename or name)
            self._file = path.open("wb")
        elif filename is not None:
            known = ", ".join(self._file_fields)
            raise InvalidInputError(
                f"The form field {name!r} takes no file; those that do are {known}.",
                code="unknown_field",
            )

    def _disposition(self) -> tuple[str, str | None]:
        lines, self._headers = self._headers.split(b"\n"), bytearray()
        key = b"content-disposition"
        for line in lines:
            if line.lower().startswith(key):
                parameters = parse_options_header(bytes(line[len(key) :]))[1]
                if b"name" in parameters:
                    filename = parameters.get(b"filename")
                    return _text(parameters[b"name"]), None if filename is None else _text(filename)
        raise _malformed("one of its parts has no name")

    def _on_data(self, data: bytes, start: int, end: int) -> None:
        if self._file is not None:
            self._file.write(data[start:end])
        else:
            self._count_option_bytes(end - start)
            self._text += data[start:end]

    def _end_part(self) -> None:
        if self._file is not None:
            self._file.close()
            self._file = None
        else:
            self._received.options.append((self._name, _text(self._text)))
            self._text = bytearray()

    def _end_form(self) -> None:
        self._complete = True

    def _count_option_bytes(self, size: int) -> None:
        self._option_bytes += size
        if self._option_bytes > _MAX_OPTION_BYTES:
            raise TooLargeError(
                f"The form's options and headers pass the limit of {_MAX_OPTION_BYTES:,} bytes. "
                f"Send data in the fields {', '.join(self._file_fields)}."
            )


def _text(data: bytes | bytearray) -> str:
    return data.decode(errors="replace")


def _malformed(cause: str) -> InvalidInputError:
    return InvalidInputError(f"The multipart form cannot be read: {cause}.", code="malformed_form")
