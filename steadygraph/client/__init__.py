"""A synchronous client for the steadygraph service. It does not import torch."""

from steadygraph.client.client import Client

__all__ = ["Client"]
