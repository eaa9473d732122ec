"""What the fuzzer needs to know of a parser."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from random import Random

from steadygraph.config.upload import Limits

LIMITS = Limits(max_nodes=5000, max_edges=5000, max_features=5000, max_expanded_bytes=10**7)


@dataclass(frozen=True)
class Target:
    seeds: list[bytes]
    run: Callable[[bytes, Path], None]
    """Takes an input and an empty folder. It must return, or raise a refusal."""
    mutate: Callable[[bytes, Random], bytes] | None = None
    """A change that keeps the syntax, which few changes of single bytes do."""
