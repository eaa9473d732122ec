"""A finished fit as safetensors bytes, for the way from a volunteer to the job's own worker."""

import zlib
from dataclasses import dataclass
from importlib.metadata import version

import numpy as np
import orjson
import torch
from safetensors import SafetensorError
from safetensors.numpy import load, save

from steadygraph.config.model import ModelConfig
from steadygraph.models.estimators.ensemble import KINDS
from steadygraph.models.estimators.estimator import Fitted, Shape, nested, unnested
from steadygraph.models.training.dataset import Dataset
from steadygraph.schemas.jobs import Epoch
from steadygraph.schemas.results import DebiasSummary


@dataclass(frozen=True)
class Handover:
    fitted: Fitted
    curve: list[Epoch]


def packed(handover: Handover, config: ModelConfig, conditions: str) -> bytes:
    fitted = handover.fitted
    description, weights = fitted.estimator.to_state()
    facts = {
        "conditions": conditions + config.model_dump_json(),
        "kind": fitted.estimator.kind,
        "estimator": description,
        "debias": fitted.debias.model_dump(),
        "counts": [fitted.epochs, fitted.best_epoch, fitted.seconds],
        "curve": [epoch.model_dump() for epoch in handover.curve],
    }
    text = orjson.dumps(facts, option=orjson.OPT_SERIALIZE_NUMPY)
    arrays = nested(weights, "estimator.")
    arrays |= {"facts": np.frombuffer(text, np.uint8), "val_logits": fitted.val_logits}
    if fitted.sample_weights is not None:
        arrays["sample_weights"] = fitted.sample_weights
    return save({name: np.require(array, requirements="C") for name, array in arrays.items()})


def unpacked(
    state: bytes, dataset: Dataset, config: ModelConfig, conditions: str
) -> Handover | None:
    """None if it is damaged, or is not the fit that this worker would have made."""
    featurizer = dataset.featurizer
    columns = (len(featurizer.columns), featurizer.local_width) if featurizer else (0, 0)
    shape = Shape(dataset.sizes.features, len(dataset.classes), *columns)
    try:
        arrays = load(state)
        facts = orjson.loads(arrays["facts"].tobytes())
        if facts["conditions"] != conditions + config.model_dump_json():
            return None
        stored = facts["estimator"], unnested(arrays, "estimator.")
        estimator = KINDS[facts["kind"]][0].from_state(stored, shape)
    except (SafetensorError, ValueError):
        return None
    debias, weights = DebiasSummary(**facts["debias"]), arrays.get("sample_weights")
    fitted = Fitted(estimator, config, arrays["val_logits"], weights, debias, *facts["counts"])
    return Handover(fitted, [Epoch(**epoch) for epoch in facts["curve"]])


def conditions_of(dataset: Dataset, device: str) -> str:
    """What fits depend on, besides the job's graph. Ask between fits, which change the threads."""
    software = version("steadygraph"), torch.__version__
    hardware = torch.device(device).type, torch.get_num_threads()
    nodes = [zlib.crc32(np.ascontiguousarray(each).data) for each in (dataset.train, dataset.val)]
    return f"{software} {hardware} {nodes}"
