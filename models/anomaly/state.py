"""Fitted parts as named arrays, and back again from a file that may be damaged."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from steadygraph.models.anomaly.agreement import MISMATCHES
from steadygraph.models.anomaly.feature_blocks import FeatureBlocks
from steadygraph.models.anomaly.signals import CAUSES, MEASURED, Signals

Arrays = dict[str, NDArray[Any]]

_DIVISORS = ("scale", "limit", "spreads", "units", "softness")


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


def restore_signals(stored: StoredArrays, layout: FeatureBlocks, classes: int) -> Signals:
    """The inverse of `flatten`, with every array checked."""
    numbers, width = layout.numbers, layout.width
    directions = stored.array("guard.combination.directions", numbers, None).shape[1]
    embedded = stored.array("agreement.embedding.projection", width, None).shape[1]
    knots = max(len(stored.array("scales.log_degrees", None)), 1)
    # The shape of each array, or else of all arrays of a part.
    shapes: dict[str, tuple[int, ...]] = {
        "guard.numbers": (2, numbers),
        "guard.numbers.centre": (numbers,),
        "guard.sizes": (2, 2),
        "guard.sizes.centre": (2,),
        "guard.combination": (numbers,),
        "guard.combination.directions": (numbers, directions),
        "guard.combination.spreads": (directions + 1,),
        "guard.limits": (3,),
        "agreement.embedding.weights": (width,),
        "agreement.embedding.projection": (width, embedded),
        "agreement.embedding.direction": (embedded,),
        "agreement.own_classes": (classes,),
        "agreement.classes": (classes,),
        "agreement.mean_words": (width,),
        "agreement.expectation": (embedded + classes, embedded + classes),
        "scales": (len(MEASURED), knots),
        "scales.log_degrees": (knots,),
        "blend": (len(MISMATCHES),),
        "allowances": (max(classes, 1), len(CAUSES)),
    }

    def restored(kind: Any, path: str) -> Any:
        if kind is FeatureBlocks:
            return layout
        if isinstance(kind, type) and is_dataclass(kind):
            return kind(
                *(restored(each.type, f"{path}.{each.name}".lstrip(".")) for each in fields(kind))
            )
        part, _, name = path.rpartition(".")
        values = stored.array(
            path, *((1,) if name == "softness" else shapes.get(path) or shapes[part])
        )
        if name in _DIVISORS and (values <= 0).any():
            raise ValueError(f"the anomaly calibration's {path} is not positive")
        return values

    signals: Signals = restored(Signals, "")
    return signals
