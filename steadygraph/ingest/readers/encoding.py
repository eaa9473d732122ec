"""Any text file as UTF-8 with LF or CRLF line ends."""

import re
import shutil
from functools import partial
from itertools import filterfalse, islice
from pathlib import Path

import chardet

from steadygraph.errors import InvalidInputError
from steadygraph.ingest.intake import Intake

_BLOCK = 4096
_STRETCH = 64 * _BLOCK
_UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
_LEGACY = ["cp1252", "cp1250", "cp1251", "cp1253", "cp1255", "cp1256", "cp932", "gb18030", "big5"]
_STRAY = re.compile(rb"[\x01-\x08\x0e-\x1a\x1c-\x1f]")
_DECLARED = re.compile(rb"\s*<\?xml[^>]*encoding=[\"']([\w-]+)")


def as_utf8(path: Path, title: str, intake: Intake) -> Path:
    """The file itself if it is already so, else a copy."""
    with path.open("rb") as file:
        first, stretches = file.read(_BLOCK), iter(partial(file.read, _STRETCH), b"")
        blocks = (
            stretch[start : start + _BLOCK]
            for stretch in filterfalse(bytes.isascii, stretches)
            for start in range(0, len(stretch), _BLOCK)
        )
        sample = b"".join([first, *islice(filterfalse(bytes.isascii, blocks), 40)])
    encoding = intake.options.encoding or _detect(sample, title, intake)
    if encoding in ("ascii", "utf-8") and not re.search(rb"^\xef\xbb\xbf|\r[^\n]", sample):
        return path
    copy = intake.new_file()
    try:
        with path.open(encoding=encoding) as source, copy.open("w", encoding="utf-8") as target:
            target.write(source.read(1).removeprefix("\ufeff"))
            shutil.copyfileobj(source, target)
    except (UnicodeError, LookupError) as error:
        raise not_encoded(title, encoding) from error
    return copy


def not_encoded(title: str, encoding: str) -> InvalidInputError:
    return InvalidInputError(
        f"{title} is not valid {encoding} text. Save it as UTF-8, or set encoding.",
        code="invalid_encoding",
    )


def _detect(sample: bytes, title: str, intake: Intake) -> str:
    # Western text has its accents one at a time, and a table has too few for chardet to tell it.
    runs = re.findall(rb"[\x80-\xff]+", sample)
    legacy = _LEGACY if sum(map(len, runs)) > 1.5 * len(runs) else _LEGACY[:1]
    text = re.sub(rb"(?<=[^\0]\n)[\0\x1a]+$", b"", sample)  # without an old tool's end mark
    text = _STRAY.sub(b" ", text, count=4).replace(b"\x1b", b" ")  # or they make it binary
    found = chardet.detect(text, include_encodings=_UNICODE + legacy, compat_names=False)
    encoding = found["encoding"]
    if encoding is None:
        raise InvalidInputError(
            f"{title} is in no format that can be read. Send CSV, TSV, Parquet, xlsx, JSON, "
            "JSON Lines, GraphML, GEXF, GML or NPZ, or a zip, tar or gzip of those.",
            code="unknown_format",
        )
    if encoding in _UNICODE:
        return "utf-8" if encoding == "ascii" else encoding
    if declared := _DECLARED.match(sample):
        return declared[1].decode()
    intake.warn(
        "encoding_guessed",
        f"{title} is not UTF-8 and was read as {encoding}. If names look wrong, set encoding, or "
        "save it as UTF-8.",
    )
    return encoding
