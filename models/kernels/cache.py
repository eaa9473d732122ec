"""Numba's disk cache, keyed by all that goes into a kernel's machine code.

Numba itself looks only at the kernel's own file. It would keep running the old code of a helper,
or the old value of a constant, that came from another.
"""

import hashlib
import inspect
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba.core.caching import FunctionCache
from numba.extending import is_jitted


class KernelCache(FunctionCache):
    def __init__(self, kernel: Any) -> None:
        super().__init__(kernel)  # type: ignore[no-untyped-call]
        self._kernel = kernel
        fingerprint(kernel)  # Reads the files while they still hold the code that was imported.

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Only now do the helpers further down the kernel's file exist.
        self._cache_file._source_stamp = fingerprint(self._kernel)
        return super().load_overload(sig, target_context)  # type: ignore[no-untyped-call]

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        """Numba's own key holds a pickle of the closure, which differs in every process."""
        return sig, codegen.magic_tuple()


def fingerprint(kernel: FunctionType) -> str:
    """Of the constants that it reads and the files of the code that it calls, at any depth."""
    packages = {__name__.partition(".")[0], kernel.__module__.partition(".")[0]}
    # The compiler's options are in jit.py.
    files = {Path(__file__).with_name("jit.py"), Path(kernel.__code__.co_filename)}
    constants, seen = [], set()
    waiting: list[Any] = [kernel]
    while waiting:
        value = waiting.pop()
        if is_jitted(value):
            value = value.py_func
            packages.add(value.__module__.partition(".")[0])
        value = getattr(value, "_defn", value)  # The function behind an intrinsic.
        if isinstance(value, np.ndarray):
            constants.append(repr((value.dtype, value.shape, value.tobytes())))
        elif isinstance(value, int | float | str | bytes | np.generic):
            constants.append(repr(value))
        elif isinstance(value, tuple):
            waiting += value
        elif isinstance(value, type | FunctionType) and value not in seen:
            seen.add(value)
            if value.__module__.partition(".")[0] in packages:
                files.add(Path(inspect.getfile(value)))
                waiting += _used_by(value)
            else:
                constants.append(value.__qualname__)
    sources = sorted(_digest(file) for file in files)
    return hashlib.sha256(repr((sources, constants)).encode()).hexdigest()


def _used_by(value: type | FunctionType) -> Iterator[Any]:
    """Annotations count, because a kernel reads a named tuple's fields by position."""
    yield from inspect.get_annotations(value).values()
    if isinstance(value, type):
        yield from (member for member in vars(value).values() if inspect.isfunction(member))
        return
    yield from value.__defaults__ or ()
    yield from (cell.cell_contents for cell in value.__closure__ or ())
    names = list(_names(value.__code__))
    for found in (value.__globals__[name] for name in names if name in value.__globals__):
        if isinstance(found, ModuleType | type):
            yield from (vars(found)[name] for name in names if name in vars(found))
        yield found


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in filter(inspect.iscode, code.co_consts):
        yield from _names(inner)


@cache
def _digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()
