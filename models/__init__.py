"""The models without the service: `Model` trains on a PyG `Data`, and `AMP` is a layer."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from steadygraph.models.pyg import AMP, Backbone, JobResult, Model

__all__ = ["AMP", "Backbone", "JobResult", "Model"]


def __getattr__(name: str) -> Any:
    # Importing torch takes seconds, and some modules of this package do without it.
    if name in __all__:
        return getattr(import_module("steadygraph.models.pyg"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
