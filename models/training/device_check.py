"""Whether a device works, whether it trains as the CPU does, and how much faster."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from steadygraph.config.model import ModelConfig
from steadygraph.graphs.synthetic import random_graph
from steadygraph.models.training.dataset import Dataset, prepare
from steadygraph.models.training.loop import Fit, fit
from steadygraph.models.training.runtime import Runtime

MAIN_MODELS = ("dgnn", "airgnn", "gat", "sage")
TOLERANCE = 0.02  # A GPU sums in another order, and training amplifies the rounding.


@dataclass(frozen=True)
class Comparison:
    model: str
    gap: float
    """The largest difference of a validation logit, as a share of the largest logit."""
    cpu_seconds: float
    device_seconds: float

    @property
    def agrees(self) -> bool:
        return self.gap <= TOLERANCE

    @property
    def ratio(self) -> float:
        """How many times as fast as the CPU the device is."""
        return self.cpu_seconds / self.device_seconds


def why_unusable(device: str) -> str | None:
    """Torch may see a GPU that it has no kernels for, so this tries a real operation."""
    try:
        ones = torch.ones(2, 2, device=device)
        total = float((ones @ ones).sum())
    except (AssertionError, ImportError, RuntimeError) as error:  # Torch raises each of them.
        return str(error).partition("\n")[0]
    return None if total == 8 else f"it computed {total} where 8 is right"


def compare_with_cpu(
    device: str, models: Sequence[str] = MAIN_MODELS, nodes: int = 5000, epochs: int = 10
) -> list[Comparison]:
    """A fit of each main model with DVD on a generated graph, timed after a first short one."""
    dataset, comparisons = prepare(random_graph(nodes, 5 * nodes, 32, 4)), []
    for model in models:
        cpu, other = (_warm_fit(dataset, model, epochs, where) for where in ("cpu", device))
        gap = np.abs(other.val_logits - cpu.val_logits).max() / np.abs(cpu.val_logits).max()
        comparisons.append(Comparison(model, float(gap), cpu.seconds, other.seconds))
    return comparisons


def _warm_fit(dataset: Dataset, model: str, epochs: int, device: str) -> Fit:
    # Without dropout, because each device draws its own masks.
    params = {"epochs": epochs, "dropout": 0.0, "select_by": "last"}
    config = ModelConfig.model_validate({"model": model, "debias": "dvd", "params": params})
    fit(dataset, config.resolved(), Runtime(device), stop=lambda epoch: epoch == 2)
    return fit(dataset, config.resolved(), Runtime(device))
