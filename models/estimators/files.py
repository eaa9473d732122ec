"""The folder of a stored model: JSON and safetensors, and nothing that can run."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
import orjson
from numpy.typing import NDArray
from pydantic import BaseModel
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.wording import quote

FORMAT_VERSION = 3

Arrays = dict[str, NDArray[Any]]

_DESCRIPTION = "model.json"
_WEIGHTS = "weights.safetensors"
_CALIBRATION = "calibration.safetensors"

_Parsed = TypeVar("_Parsed", bound=BaseModel)


@dataclass(frozen=True)
class ModelFiles:
    description: dict[str, Any]
    weights: Arrays
    """What the classifier learned."""
    calibration: Arrays
    """What was measured on the training graph: anomaly scales, feature moments, the split."""

    def write(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name, arrays in ((_WEIGHTS, self.weights), (_CALIBRATION, self.calibration)):
            contiguous = {key: np.require(array, requirements="C") for key, array in arrays.items()}
            (folder / name).write_bytes(save(contiguous))
        description = {"format_version": FORMAT_VERSION} | self.description
        (folder / _DESCRIPTION).write_bytes(
            orjson.dumps(description, option=orjson.OPT_SERIALIZE_NUMPY)
        )

    @classmethod
    def read(cls, folder: Path) -> Self:
        description = orjson.loads((folder / _DESCRIPTION).read_bytes())
        if description["format_version"] > FORMAT_VERSION:
            raise InvalidInputError(
                f"This model is stored in format {quote(description['format_version'])}, and this "
                f"release reads formats up to {FORMAT_VERSION}. Upgrade steadygraph.",
                code="unsupported_version",
            )
        weights = load_file(folder / _WEIGHTS)
        if description["format_version"] == 1:  # One network, and a temperature.
            member = {"kind": "network", "weight": 1, "config": description["network"]}
            description |= {
                "estimator": {"members": [member]},
                "calibration": {"temperature": description["temperature"]},
                "added_steps": 10 * bool(description["adds_beta"]),
            }
            weights = {f"0.{name}": array for name, array in weights.items()}
        return cls(description, weights, load_file(folder / _CALIBRATION))


def parse(schema: type[_Parsed], fields: Any) -> _Parsed:
    """Strictly, so that the text "nan" cannot pass as a number."""
    return schema.model_validate_json(orjson.dumps(fields), strict=True)


@contextmanager
def as_damage() -> Iterator[None]:
    """Whatever goes wrong in the block is the fault of the model's files."""
    try:
        yield
    except (
        ArithmeticError,
        AttributeError,
        FileNotFoundError,
        ImportError,
        LookupError,
        SafetensorError,
        TypeError,
        ValueError,
    ) as error:
        # The text of a library's error may hold a path, or the whole of a wrong field.
        plain = type(error) is ValueError and len(str(error)) < 100
        cause = error if plain else "a file is missing or cannot be read"
        raise InvalidInputError(
            f"The model is damaged: {cause}. Download it again, or train it again.",
            code="damaged_model",
        ) from error
