"""Fitted parts as named arrays, and back again from a file that may be damaged."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from steadygraph.models.anomaly.layout import FeatureBlocks

Arrays = dict[str, NDArray[Any]]


def flatten(part: Any, prefix: str = "") -> Arrays:
    """Every array of a dataclass and of those inside it, named by its path.

    The layout is left out, as it follows from the feature transform.
    """
    arrays: Arrays = {}
    for field in fields(part):
        value = getattr(part, field.name)
        if isinstance(value, np.ndarray):
            arrays[prefix + field.name] = np.ascontiguousarray(value)
        elif is_dataclass(value) and not isinstance(value, FeatureBlocks):
            arrays |= flatten(value, f"{prefix}{field.name}.")
    return arrays


@dataclass(frozen=True)
class StoredArrays:
    """The arrays under one path. Whatever is wrong with them raises `ValueError`."""

    arrays: Mapping[str, NDArray[Any]]
    prefix: str = ""

    def __truediv__(self, name: str) -> Self:
        return type(self)(self.arrays, f"{self.prefix}{name}.")

    def array(self, name: str, *shape: int | None) -> NDArray[Any]:
        """None in `shape` allows any length."""
        values = self.arrays.get(self.prefix + name)
        if (
            values is None
            or values.ndim != len(shape)
            or any(want not in (None, have) for want, have in zip(shape, values.shape, strict=True))
            or values.dtype not in (np.float32, np.float64)
            or not np.isfinite(values).all()
        ):
            raise ValueError(f"the anomaly calibration's {self.prefix}{name} is damaged")
        return values

    def positive(self, name: str, *shape: int | None) -> NDArray[Any]:
        values = self.array(name, *shape)
        if (values <= 0).any():
            raise ValueError(f"the anomaly calibration's {self.prefix}{name} is not positive")
        return values
