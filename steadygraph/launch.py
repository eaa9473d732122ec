"""`python -m steadygraph.launch MODULE ARGUMENT...` imports a module and calls its `main`."""

import gc
import sys
from importlib import import_module


def launch(name: str, *arguments: str) -> int | None:
    # What imports make lives as long as the process, so searching it for garbage is wasted time.
    gc.disable()
    module = import_module(name)
    gc.freeze()
    gc.enable()
    status: int | None = module.main(*arguments)
    return status


if __name__ == "__main__":
    sys.exit(launch(*sys.argv[1:]))
