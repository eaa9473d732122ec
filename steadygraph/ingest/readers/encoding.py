"""Any text file as UTF-8 with LF or CRLF line ends."""

import codecs
import re
import shutil
from functools import partial
from itertools import filterfalse
from pathlib import Path

import chardet

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.wording import quote
from steadygraph.ingest.intake import Intake

_WIDE = ["utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"]
_CODE_PAGES = [
    *("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874"),
    *("iso8859-2", "cp932", "euc-jp", "cp949", "gb18030", "big5"),
]
_LIKELIER = {"cp1252": 1.5, "cp1254": 1.6}
"""Than chardet takes them to be: it rates Turkish as Icelandic, and Italian as Greek."""
_FOREIGN_WORD = re.compile(rb"(?<![A-Za-z])[A-Za-z]*+[\x80-\xff][\x40-\xff]*")
_DECLARED = re.compile(rb"\s*<\?xml[^>]*encoding=[\"'](?!(?i:utf-8))([\w-]+)")


def _as_western(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("western", _as_western)


def as_utf8(path: Path, title: str, intake: Intake) -> Path:
    """The file itself if it is already so, else a copy."""
    with path.open("rb") as file:
        head = file.read(4096)
    given = intake.options.encoding
    encoding = given or _detect(path, head, title, intake)
    if encoding is None and not re.search(rb"^\xef\xbb\xbf|\r[^\n]", head):
        return path
    errors = "western" if encoding == "utf-8" and not given else "strict"
    copy = intake.new_file()
    try:
        with (
            path.open(encoding=encoding or "utf-8", errors=errors) as source,
            copy.open("w", encoding="utf-8") as target,
        ):
            target.write(source.read(1).removeprefix("\ufeff"))
            shutil.copyfileobj(source, target)
    except (UnicodeError, LookupError) as error:
        raise InvalidInputError(
            f"{title} is not valid {encoding} text. Save it as UTF-8, or set encoding.",
            code="invalid_encoding",
        ) from error
    return copy


def _detect(path: Path, head: bytes, title: str, intake: Intake) -> str | None:
    """None for faultless UTF-8."""
    if b"\0" in head.rstrip(b"\0") or head[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        found = chardet.detect(head, include_encodings=_WIDE, no_match_encoding=None)
        if found["encoding"]:
            return found["encoding"]
    if len(re.findall(rb"[\0-\x08\x0e-\x19]", head.rstrip(b"\0"))) > 4:
        raise InvalidInputError(
            f"{title} is in no format that can be read. Send CSV, TSV, Parquet, xlsx, JSON, "
            "JSON Lines, GraphML, GEXF, GML or NPZ, or a zip, tar or gzip of those.",
            code="unknown_format",
        )
    decode = codecs.getincrementaldecoder("utf-8")("ignore").decode
    sound, stray, words = 0, 0, dict[bytes, None]()
    with path.open("rb") as file:
        for stretch in filterfalse(bytes.isascii, iter(partial(file.read, 2**18), b"")):
            text = decode(stretch)
            sound += len(text) - len(text.encode("ascii", "ignore"))
            stray += len(stretch) - len(text.encode())
            if stray and len(words) < 2000:
                words |= dict.fromkeys(_FOREIGN_WORD.findall(stretch))
    if not stray:
        return None
    if declared := _DECLARED.match(head):
        return declared[1].decode()
    if sound >= stray or head.startswith(codecs.BOM_UTF8):
        encoding, how = "utf-8", "is UTF-8 but for a few bytes, which were read as cp1252"
    else:
        encoding = _code_page(b" ".join(words))
        example = quote(next(iter(words)).decode(encoding, "replace"))
        how = f"is not UTF-8 and was read as {encoding}, which gives words such as {example}"
    advice = "If names look wrong, set encoding, or save it as UTF-8."
    intake.warn("encoding_guessed", f"{title} {how}. {advice}")
    return encoding


def _code_page(words: bytes) -> str:
    """Ids and numbers say nothing of the language, so chardet is given only the foreign words."""
    found = chardet.detect_all(words, True, include_encodings=_CODE_PAGES, compat_names=False)
    scores = {"cp1252": 0.01} | {
        name: score
        for each in found
        if (name := each["encoding"])
        and (score := each["confidence"] * _LIKELIER.get(name, 1)) > 0.01
    }
    best = max(scores, key=scores.__getitem__)
    return "cp1252" if words.decode(best, "replace") == words.decode("cp1252", "replace") else best
