"""Compressed files and archives, unpacked into numbered scratch files within the size limit."""

import bz2
import gzip
import lzma
import re
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO, Any

import pyarrow as pa

from steadygraph.errors import TooLargeError
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.readers.failures import reading_as

Member = tuple[Path, str]
"""A file on disk, and the name that the user knows it by."""
MOST_MEMBERS = 1000
DEEPEST_ARCHIVE = 4
HARMLESS_BYTES = 2**30
_CHUNK = 2**20
_CELL_BYTES = 32
_COLUMN = re.compile(rb' r="([A-Z]{1,7})\d')
_ROW = re.compile(rb'row r="(\d{1,10})')
_STREAMS: dict[bytes, Callable[[Path], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]1AY": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
    rb"\x28\xb5\x2f\xfd": lambda path: pa.input_stream(str(path), compression="zstd"),
}
_NOT_DATA = re.compile(
    r"(^|/)(__MACOSX/|\.[^./]|~\$|_SUCCESS$|Thumbs\.db$|desktop\.ini$)"
    r"|(^|/)(readme|licen[cs]e|citing|citation|changelog|notice|release_v)[^/]*$"
    r"|(^|/)processed/[^/]*(\.pt|_processed)$"
    r"|\.(md|rst|pdf|docx?|html?|png|jpe?g|svg|py|ipynb|r|sh|bib|crc|ya?ml)$",
    re.I,
)


def unpack(path: Path, name: str, intake: Intake, depth: int = 0) -> list[Member]:
    """The data files inside a file, each with its name; or the file itself."""
    with path.open("rb") as file:
        head = file.read(512)
    opener = next((opener for magic, opener in _STREAMS.items() if re.match(magic, head)), None)
    with reading_as(name, "as an archive"):
        if opener:
            inner = re.sub(r"\.(gz|gzip|bz2|xz|zst)$", "", name, flags=re.I)
            with opener(path) as stream:
                members = [(_copy(stream, path, name, intake), inner)]
        elif head[257:262] == b"ustar":
            members = list(_tar_members(path, name, intake))
        elif head.startswith(b"PK\x03\x04") and not _is_document(path):
            members = list(_zip_members(path, name, intake))
        else:
            return [(path, name)]
    if depth == DEEPEST_ARCHIVE:
        raise TooLargeError(f"{name} lies in more than {depth} nested archives. Unpack it first.")
    files = []
    for member, inner in members:
        files += unpack(member, inner, intake, depth + 1)
        _check_count(len(files), name)
    return files


def _is_document(path: Path) -> bool:
    """NPZ files and workbooks are zip files too."""
    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
    is_workbook = {"xl/workbook.xml", "xl/workbook.bin", "META-INF/manifest.xml"} & set(names)
    return bool(is_workbook or (names and all(name.endswith(".npy") for name in names)))


def check_workbook(path: Path, title: str, intake: Intake) -> None:
    """The workbook reader has no limits, so the true size is measured by unpacking."""
    with reading_as(title, "Excel"), zipfile.ZipFile(path) as archive:
        _check_stated_size(archive, title, intake)
        for member in archive.infolist():
            columns, rows = 1, 1
            with archive.open(member) as file:
                while chunk := file.read(_CHUNK):
                    intake.expand(len(chunk), title)
                    columns = max([columns, *map(_column_number, set(_COLUMN.findall(chunk)))])
                    rows = max([rows, *map(int, _ROW.findall(chunk))])
            # One stray cell in a far corner makes the reader set aside every cell before it.
            intake.check("expanded_bytes", columns * rows * _CELL_BYTES, f"A sheet of {title}")


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def _check_stated_size(archive: zipfile.ZipFile, title: str, intake: Intake) -> None:
    _check_count(len(archive.infolist()), title)
    size = sum(member.file_size for member in archive.infolist())
    intake.check("expanded_bytes", intake.expanded_bytes + size, title)


def _zip_members(path: Path, title: str, intake: Intake) -> Iterator[Member]:
    with zipfile.ZipFile(path) as archive:
        _check_stated_size(archive, title, intake)
        for member in archive.infolist():
            name = member.filename.replace("\\", "/")
            is_link = member.external_attr >> 28 == 0xA
            if not member.is_dir() and not is_link and not _NOT_DATA.search(name):
                with archive.open(member) as file:
                    yield _copy(file, path, title, intake), _short_name(name)


def _tar_members(path: Path, title: str, intake: Intake) -> Iterator[Member]:
    # The tar file itself was counted when it was decompressed, and its members replace it.
    if path.parent == intake.scratch:
        intake.expanded_bytes -= path.stat().st_size
    with tarfile.open(path, "r:", errors="replace") as archive:
        for count, member in enumerate(archive, 1):
            _check_count(count, title)
            wanted = member.isfile() and not _NOT_DATA.search(member.name)
            if wanted and (file := archive.extractfile(member)):
                yield _copy(file, path, title, intake), _short_name(member.name)
    if path.parent == intake.scratch:
        path.unlink()


def _short_name(name: str) -> str:
    """Spark names a table by the folder that holds its parts, and so may a header's file."""
    parts = PurePosixPath(name).parts or ("unnamed",)
    return "/".join(parts[-2:] if re.match("part|header", parts[-1]) else parts[-1:])[-120:]


def _check_count(count: int, title: str) -> None:
    if count > MOST_MEMBERS:
        raise TooLargeError(f"{title} holds more than {MOST_MEMBERS:,} files. Send just the graph.")


def _copy(source: IO[bytes], archive: Path, title: str, intake: Intake) -> Path:
    path, packed = intake.new_file(), archive.stat().st_size
    with path.open("wb") as target:
        while chunk := source.read(_CHUNK):
            intake.expand(len(chunk), title)
            target.write(chunk)
            if target.tell() > HARMLESS_BYTES:
                intake.check("expansion_ratio", target.tell() // packed, title)
    return path
