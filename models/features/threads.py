"""Work on many nodes, cut into chunks that threads take in turn."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

Item = TypeVar("Item")

_this_thread = threading.local()


def chunks_by_cost(costs: NDArray[np.integer], budget: int) -> Iterator[slice]:
    """Runs that each cost about `budget`, which bounds the memory of what is worked out on them."""
    totals = np.cumsum(costs)
    cuts = np.searchsorted(totals, np.arange(budget, totals[-1] if len(totals) else 0, budget))
    return (slice(*pair) for pair in pairwise(sorted({0, *cuts.tolist(), len(costs)})))


def in_threads(work: Callable[[Item], None], items: Iterable[Item], worth_it: bool = True) -> None:
    """On as many threads as torch may use. A call from one of those threads starts no more."""
    items = list(items)
    alone = len(items) < 2 or not worth_it or hasattr(_this_thread, "is_helper")
    if alone or torch.get_num_threads() == 1:
        for item in items:
            work(item)
        return
    with ThreadPoolExecutor(torch.get_num_threads(), initializer=_mark_as_helper) as pool:
        list(pool.map(work, items))


def _mark_as_helper() -> None:
    _this_thread.is_helper = True
