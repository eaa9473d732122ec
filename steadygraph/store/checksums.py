"""Checksums of a stored model's files, in the form that `sha256sum --check` reads."""

import hashlib
from pathlib import Path

import orjson
from safetensors import SafetensorError, deserialize

from steadygraph.errors import ConflictError

_FILE = "SHA256SUMS"


def sealed(folder: Path) -> Path:
    """`folder`, with the checksums of its files added."""
    (folder / _FILE).write_bytes(_checksums(folder))
    return folder


def verified(folder: Path) -> Path:
    """`folder`, unless a file has changed or gone since it was sealed."""
    try:
        if (folder / _FILE).exists():
            expected = set((folder / _FILE).read_bytes().splitlines())
            is_whole = expected and expected <= set(_checksums(folder).splitlines())
        else:
            is_whole = _parses(folder)
    except (OSError, ValueError, SafetensorError):
        is_whole = False
    if not is_whole:
        raise ConflictError(
            "This model's files are damaged in the storage: they do not match their checksums or "
            "cannot be read. Restore them from a backup, import the model, or train it again.",
            code="damaged_model",
        )
    return folder


def _checksums(folder: Path) -> bytes:
    lines = []
    for path in sorted(set(folder.iterdir()) - {folder / _FILE}):
        with path.open("rb") as file:
            lines.append(f"{hashlib.file_digest(file, 'sha256').hexdigest()}  {path.name}\n")
    return "".join(lines).encode()


def _parses(folder: Path) -> bool:
    """All that can be asked of a model from storage format 1, which kept no checksums."""
    for name in ("weights", "calibration"):
        deserialize((folder / f"{name}.safetensors").read_bytes())  # safe_open would map it.
    return bool(orjson.loads((folder / "model.json").read_bytes()))
