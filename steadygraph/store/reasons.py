"""The explanations that are stored with a result, for the head of its queue."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import orjson

from steadygraph.schemas.reasons import Explanation

_FILE = "reasons.json"


def write_reasons(folder: Path, explanations: Mapping[str, Explanation], as_of: bool) -> None:
    """`as_of` tells whether the model read nothing after a node's own time."""
    items = {node: each.model_dump() for node, each in explanations.items()}
    (folder / _FILE).write_bytes(orjson.dumps({"as_of": as_of, "items": items}))


def read_reasons(folder: Path) -> tuple[dict[str, dict[str, Any]], bool]:
    """Empty if the file is absent, as in earlier releases, or damaged: the model is then asked."""
    try:
        stored = orjson.loads((folder / _FILE).read_bytes())
        return dict(stored["items"]), bool(stored["as_of"])
    except (OSError, ValueError, LookupError, TypeError):
        return {}, False
