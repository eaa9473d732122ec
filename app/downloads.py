"""The names of downloads."""

import re
import unicodedata
from urllib.parse import quote

_MOST_BYTES = 150


def attachment(name: str, suffix: str) -> dict[str, str]:
    """The header that saves an answer under a user's name for it, whatever that name holds."""
    words = re.sub(r"\W+", "-", unicodedata.normalize("NFC", name))
    stem = words.encode()[:_MOST_BYTES].decode(errors="ignore").strip("-")
    plain = unicodedata.normalize("NFD", stem).encode("ascii", "ignore").decode().strip("-")
    header = f'attachment; filename="{plain or "download"}.{suffix}"'
    if stem != plain:
        header += f"; filename*=utf-8''{quote(stem)}.{suffix}"
    return {"Content-Disposition": header}
