"""What a stored model reads of a node, told from its files without loading it."""

from pathlib import Path

import orjson

from steadygraph.schemas.models import ModelInput


def read_inputs(folder: Path) -> list[ModelInput]:
    transform = orjson.loads((folder / "model.json").read_bytes())["transform"]
    kinds = {text["column"]: text["kind"] for text in transform["vocabularies"]}
    if "neighbours" in kinds.values():  # Its features come from the edges.
        return []
    values = {text["column"]: text["values"] for text in transform["vocabularies"]}
    # An embedding of prose is among the numbers, as notes[0], notes[1] and so on.
    numbers = [name for name in transform["number_names"] if name.rpartition("[")[0] not in kinds]
    return [
        *(ModelInput(name=name, kind="number") for name in numbers),
        *(ModelInput(name=name, kind="date") for name in transform["date_names"]),
        *(
            ModelInput(
                name=name,
                kind=kind if kind in ("category", "tags") else "text",
                values=values[name] if kind == "category" else [],
            )
            for name, kind in kinds.items()
        ),
    ]
