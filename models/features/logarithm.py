"""The signed logarithm in which the table keeps counts, amounts and spans."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadygraph.models.kernels.jit import Floats, inlined, unlocked

_LOG_OF_TWO = float(np.log(2))
_BITS_OF_ROOT_HALF = int(np.sqrt(np.float64(0.5)).view(np.int64))
_MANTISSA = (1 << 52) - 1


def squash(values: NDArray[np.floating]) -> Floats:
    out = np.empty(values.shape, np.float32)
    _squash(np.ascontiguousarray(values, np.float64).ravel(), out.ravel())
    return out


@inlined
def squashed(value: Any) -> Any:
    """`log1p` of the size, with the sign, to within three units of a double's last place.

    Unlike the C library's it has no branch or call, so loops over it become vector code.
    """
    size = abs(np.float64(value))
    whole = 1.0 + size
    shifted = np.float64(whole).view(np.int64) - _BITS_OF_ROOT_HALF
    near_one = np.int64((shifted & _MANTISSA) + _BITS_OF_ROOT_HALF).view(np.float64)
    ratio = (near_one - 1.0) / (near_one + 1.0)
    # The series of artanh, in halves that the processor works out side by side.
    square = ratio * ratio
    fourth = square * square
    odd = 1 / 3 + fourth * (1 / 7 + fourth * (1 / 11 + fourth * (1 / 15 + fourth * (1 / 19))))
    even = 1 / 5 + fourth * (1 / 9 + fourth * (1 / 13 + fourth * (1 / 17 + fourth * (1 / 21))))
    rest = 2.0 * ratio * (square * odd + fourth * even) + (size - (whole - 1.0)) / whole
    result = np.int32(shifted >> 52) * _LOG_OF_TWO + (2.0 * ratio + rest)
    return np.copysign(result if size < np.inf else size, value)


@unlocked
def _squash(values: NDArray[np.float64], out: Floats) -> None:
    for at in range(len(values)):
        out[at] = squashed(values[at])
