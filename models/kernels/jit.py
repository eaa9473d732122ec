"""How kernels are compiled, cached on disk and spread over threads."""

import functools
import math
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

import numba
import numpy as np
import torch
from numba.core import cgutils
from numpy.typing import NDArray
from torch import Tensor

from steadygraph.models.kernels.cache import KernelCache
from steadygraph.models.kernels.lanes import intrinsic
from steadygraph.models.kernels.recycling import allocate

Floats = NDArray[np.float32]
Starts = NDArray[np.int64]
Indices = NDArray[np.uint32]
Function = TypeVar("Function", bound=Callable[..., Any])
Arguments = ParamSpec("Arguments")

BLOCK = 128
"""Threads take turns at this many rows, which balances rows that are sorted by length."""

_WORK_FOR_A_THREAD = 250_000  # In multiplications; with less, waking the thread costs more.

# Without reference counts on its arrays, a kernel runs up to four times faster.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}
_settings: Any = numba.config


def has_kernels(tensor: Tensor) -> bool:
    """Other tensors take the plain torch path."""
    return tensor.is_cpu and tensor.dtype is torch.float32


def floats(tensor: Tensor) -> Floats:
    """The tensor's memory, copied only if it is not contiguous."""
    array = tensor.numpy(force=True)
    return array if array.flags.c_contiguous else np.ascontiguousarray(array)


def empty(*shape: int) -> Floats:
    """An array that starts at a cache line.

    NumPy asks Linux for huge pages, and torch does not. On a large graph that saves most of the
    page faults, and of the address translations when neighbours are read.
    """
    size = math.prod(shape)
    if size < 64:
        return np.empty(shape, np.float32)
    return np.ndarray(shape, np.float32, *allocate(size))


def zeros(*shape: int) -> Floats:
    array = empty(*shape)
    array.fill(0)
    return array


class Differentiable(torch.autograd.Function):
    """An operation with its own `forward` and `backward`."""

    @classmethod
    def run(cls, *arguments: Any) -> Any:
        """`apply`, which costs as much as a small kernel, so evaluation goes around it."""
        if torch.is_grad_enabled():
            return cls.apply(*arguments)  # type: ignore[no-untyped-call]
        return cls.forward(torch.autograd.function.FunctionCtx(), *arguments)


def inlined(function: Function) -> Function:
    """A helper of kernels."""
    return cast(Function, numba.njit(function, forceinline=True, **_OPTIONS))


def kernel(function: Function) -> Function:
    """Compiled at its first call and then cached. It cannot create arrays."""
    return _cached(function, _OPTIONS)


def unlocked(function: Function) -> Function:
    """A kernel that lets go of the GIL, so that Python's threads can run it side by side."""
    return _cached(function, _OPTIONS | {"nogil": True})


def allocating(function: Function) -> Function:
    """A kernel that may create arrays."""
    return _cached(function, {"error_model": "numpy"})


def _cached(function: Function, options: dict[str, Any]) -> Function:
    """Cached beside the source, else in the user's cache folder, else in a temporary one.

    Threaded kernels keep the GIL: Numba's fallback pool aborts if two threads enter it at once.
    """
    compiled: Any = numba.njit(function, **options)
    try:
        compiled._cache = KernelCache(function)
    except RuntimeError:  # Neither the install nor the user's cache folder can be written.
        if folder := _private_temporary_folder():
            _settings.CACHE_DIR = str(folder)
            compiled._cache = KernelCache(function)
    return cast(Function, compiled)


def threaded(
    function: Callable[Concatenate[int, int, Arguments], None],
) -> Callable[Concatenate[int, Arguments], None]:
    """Turn `function(part, parts, ...)` into `function(parts, ...)`, which runs every part.

    No argument may be a bool, which Numba cannot read through a pointer.
    """
    one_part = kernel(function)

    def in_threads(parts: int, arguments: tuple[Any, ...]) -> None:
        shared = _pointer_to(arguments)  # A parallel loop cannot take nested tuples.
        for part in numba.prange(parts):
            one_part(np.int64(part), parts, *shared[0])  # type: ignore[arg-type, call-arg]

    # Numba names a kernel's cache file and its machine code after this.
    in_threads.__qualname__ = f"{function.__module__}.{function.__qualname__}_in_threads"
    all_parts = _cached(in_threads, {"parallel": True})

    def run(parts: int, /, *arguments: Arguments.args, **named: Arguments.kwargs) -> None:
        if parts == 1:
            one_part(0, 1, *arguments, **named)
        else:
            all_parts(parts, arguments)

    return run


@intrinsic
def _pointer_to(typing: Any, value: Any) -> Any:
    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return cgutils.alloca_once_value(builder, values[0])

    return numba.types.CPointer(value)(value), write


def parts_for(work: int) -> int:
    """How many threads should share `work` multiplications. Torch's setting is the limit."""
    if work < 2 * _WORK_FOR_A_THREAD or (threads := torch.get_num_threads()) == 1:
        return 1
    return min(_share_torch_threads(threads), work // _WORK_FOR_A_THREAD)


@functools.lru_cache(maxsize=1)
def _share_torch_threads(threads: int) -> int:
    """With teams of one size, Numba and torch use one OpenMP pool and do not compete."""
    usable: int = min(threads, _settings.NUMBA_NUM_THREADS)
    numba.set_num_threads(usable)
    torch.set_num_threads(threads)  # Starting Numba's pool overwrites it.
    return usable


def _private_temporary_folder() -> Path | None:
    """The cache holds machine code, so a folder that another user can write is not used."""
    try:
        folder = Path(tempfile.gettempdir()) / f"steadygraph-kernels-{os.getuid()}"
        folder.mkdir(mode=0o700, exist_ok=True)
        status = folder.lstat()
    except OSError:
        return None
    private = status.st_uid == os.getuid() and not status.st_mode & 0o077
    return folder if private and os.access(folder, os.W_OK) else None
