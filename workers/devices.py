"""Which device a trainer takes."""

import logging

import torch

from steadygraph.errors import InvalidInputError
from steadygraph.models.training.device_check import why_unusable

log = logging.getLogger(__name__)


def choose_device(asked: str, slot: int) -> str:
    """`slot` deals `auto` workers out over the GPUs. Torch also lists those that it cannot use."""
    count = 0 if asked == "cpu" else torch.cuda.device_count()
    if asked in ("auto", "cpu"):
        for device in (f"cuda:{(slot + step) % count}" for step in range(count)):
            if (cause := why_unusable(device)) is None:
                return device
            log.warning(
                "A GPU cannot be used, and is passed over", extra={"device": device, "cause": cause}
            )
        return "cpu"
    if int(asked.removeprefix("cuda:")) >= count:
        problem = f"There is no device {asked}: torch {torch.__version__} sees {count} GPUs."
    elif cause := why_unusable(asked):
        problem = f"Torch {torch.__version__} cannot run on {asked}: {cause.rstrip('.')}."
    else:
        return asked
    raise InvalidInputError(
        f"{problem} Use --device cpu, or install the driver and a CUDA build of torch for it.",
        code="invalid_setting",
    )
