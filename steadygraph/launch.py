"""`python -m steadygraph.launch MODULE ARGUMENT...` imports a module and calls its `main`."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any, ClassVar

# Libraries load these if they can, for features that the service does not use: LightGBM the first
# two, and httpx, structlog and Mako the others. With pandas, they add a second to a start.
_EXTRAS = {"sklearn", "joblib", "rich", "pygments"}


class _Finder(PathFinder):
    """Makes packages look as if they were not installed."""

    hidden: ClassVar = {"pandas"}

    @classmethod
    def find_spec(cls, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return None if fullname in cls.hidden else super().find_spec(fullname, path, target)


@contextmanager
def importing() -> Iterator[None]:
    """Around the first imports of a process of the service. The extras can be imported later."""
    sys.meta_path[:] = [_Finder if each is PathFinder else each for each in sys.meta_path]
    _Finder.hidden |= _EXTRAS
    # What imports make lives as long as the process, so searching it for garbage is wasted time.
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        _Finder.hidden -= _EXTRAS


def launch(name: str, *arguments: str) -> int | None:
    with importing():
        module = import_module(name)
    status: int | None = module.main(*arguments)
    return status


if __name__ == "__main__":
    # Under its own name, or a process that imports this file again would have two finders.
    sys.exit(import_module("steadygraph.launch").launch(*sys.argv[1:]))
