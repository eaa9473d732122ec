"""Any text file as UTF-8 with LF or CRLF line ends."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path

import charset_normalizer

from steadygraph.errors import InvalidInputError
from steadygraph.ingest.intake import Intake

_CHUNK = 2**20
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
_DECLARED = re.compile(rb"\s*<\?xml[^>]*encoding=[\"']([\w-]+)")
_LONE_CR = re.compile(rb"\r(?!\n)")
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x19]")
_LEGACY = ["cp1252", "cp1250", "cp1251", "cp1253", "cp1255", "cp1256", "cp932", "gb18030", "big5"]


def as_utf8(path: Path, title: str, intake: Intake) -> Path:
    """The file itself if it is already so, else a copy."""
    with path.open("rb") as file:
        head = file.read(4096)
    encoding = next((name for mark, name in _MARKS if head.startswith(mark)), _unmarked_utf16(head))
    if encoding is None:
        if len(_CONTROL.findall(head)) > max(4, len(head) / 20):
            raise InvalidInputError(
                f"{title} is in no format that can be read. Send CSV, TSV, Parquet, xlsx, JSON, "
                "JSON Lines, GraphML, GEXF, GML or NPZ, or a zip, tar or gzip of those.",
                code="unknown_format",
            )
        foreign, lone_cr = _scan(path)
        if foreign is None and not lone_cr:
            return path
        encoding = "utf-8" if foreign is None else _guess(head, foreign, title, intake)
    return _transcode(path, encoding, title, intake)


def _unmarked_utf16(head: bytes) -> str | None:
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 4 and min(even, odd) <= len(head) / 50:
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK):
            yield chunk + file.read(1) if chunk.endswith(b"\r") else chunk


def _scan(path: Path) -> tuple[bytes | None, bool]:
    """A stretch that is not UTF-8, if there is one, and whether a line ends in CR alone."""
    decoder, lone_cr, chunk = codecs.getincrementaldecoder("utf-8")(), False, b""
    try:
        for chunk in _chunks(path):
            lone_cr = lone_cr or (b"\r" in chunk and bool(_LONE_CR.search(chunk)))
            if decoder.getstate()[0] or not chunk.isascii():
                decoder.decode(chunk)
        decoder.decode(b"", final=True)
    except UnicodeDecodeError:
        return chunk, lone_cr
    return None, lone_cr


def _guess(head: bytes, foreign: bytes, title: str, intake: Intake) -> str:
    if declared := _DECLARED.match(head):
        return declared[1].decode()
    # Western text has its accents one at a time, and detectors often take it for something rarer.
    runs = re.findall(rb"[\x80-\xff]+", foreign)
    encoding = "cp1252"
    if sum(map(len, runs)) > 1.5 * len(runs):
        lines = [line for line in foreign.splitlines() if not line.isascii()]
        best = charset_normalizer.from_bytes(b"\n".join(lines[:500]), cp_isolation=_LEGACY).best()
        encoding = best.encoding if best else encoding
    intake.warn(
        "encoding_guessed",
        f"{title} is not UTF-8 and was read as {encoding}. If names look wrong, save it as UTF-8.",
    )
    return encoding


def _transcode(path: Path, encoding: str, title: str, intake: Intake) -> Path:
    copy = intake.new_file()
    try:
        with path.open(encoding=encoding) as source, copy.open("wb") as target:
            while text := source.read(_CHUNK):
                target.write(text.encode())
    except (UnicodeError, LookupError) as error:
        raise InvalidInputError(
            f"{title} is not valid {encoding} text. Save it as UTF-8.", code="invalid_encoding"
        ) from error
    return copy
