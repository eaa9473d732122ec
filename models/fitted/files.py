"""The folder of a stored model: JSON and safetensors, and nothing that can run."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
import orjson
import torch
from pydantic import BaseModel
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from steadygraph.config.model import ModelConfig, backbone_of
from steadygraph.errors import InvalidInputError
from steadygraph.graphs.wording import quote
from steadygraph.models.anomaly.state import Arrays
from steadygraph.models.backbones.network import Builder, Network, Sizes, build_network

FORMAT_VERSION = 1

_DESCRIPTION = "model.json"
_WEIGHTS = "weights.safetensors"
_CALIBRATION = "calibration.safetensors"

_Parsed = TypeVar("_Parsed", bound=BaseModel)


@dataclass(frozen=True)
class ModelFiles:
    description: dict[str, Any]
    weights: Arrays
    """The network's trained parameters."""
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
        return cls(description, load_file(folder / _WEIGHTS), load_file(folder / _CALIBRATION))


def parse(schema: type[_Parsed], fields: Any) -> _Parsed:
    """Strictly, so that the text "nan" cannot pass as a number."""
    return schema.model_validate_json(orjson.dumps(fields), strict=True)


def restore_network(
    config: ModelConfig, sizes: Sizes, weights: Arrays, backbone: Builder | None = None
) -> Network:
    if backbone is None and any(name.startswith("module.") for name in weights):
        raise InvalidInputError(
            "This model holds the weights of a PyG module, but not its code. Load it in Python, "
            "with Model.load(folder, backbone=...).",
            code="needs_backbone",
        )
    # Built without memory, so that a description cannot claim more than its weights hold.
    with torch.device("meta"):
        network = build_network(backbone or backbone_of(config.model), config.params, sizes)
    tensors = {name: torch.tensor(array) for name, array in weights.items()}
    expected = {name: (slot.shape, slot.dtype) for name, slot in network.state_dict().items()}
    if expected != {name: (tensor.shape, tensor.dtype) for name, tensor in tensors.items()}:
        raise ValueError("its weights do not fit its description")
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise ValueError("its weights are not all finite")
    network.load_state_dict(tensors, assign=True)
    return network.eval()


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
