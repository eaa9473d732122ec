"""A pretrained sentence model, read from JSON and safetensors alone, so that none of it can run."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.features.prose import MOST_CHARACTERS
from steadygraph.graphs.wording import quote

ARCHITECTURES = ("bert", "distilbert", "mpnet", "roberta", "xlm-roberta")
MOST_TOKENS = 256
_MOST_LAYERS = 48
_BATCH_TEXTS = 16
_FILES = ["config.json", "model.safetensors", "tokenizer.json", "1_Pooling/config.json"]
_POOLING_FLAGS = {"pooling_mode_cls_token": "cls", "pooling_mode_mean_tokens": "mean"}
# Other keys of a configuration can name code to fetch, so they are never passed on.
_SETTINGS = (
    "activation", "dim", "hidden_act", "hidden_dim", "hidden_size", "intermediate_size",
    "layer_norm_eps", "max_position_embeddings", "n_heads", "n_layers", "num_attention_heads",
    "num_hidden_layers", "pad_token_id", "relative_attention_num_buckets", "type_vocab_size",
    "vocab_size",
)  # fmt: skip


@dataclass(frozen=True)
class SentenceNetwork:
    description: dict[str, Any]
    """Its `config`, its `tokenizer`, and whether the `first_token` stands for the text."""
    module: Any
    tokenizer: Any

    @classmethod
    def fetch(cls, name: str) -> Self:
        """`name` is a folder, or else an id on the Hugging Face hub."""
        _require_extra()
        from huggingface_hub import snapshot_download
        from safetensors import SafetensorError
        from transformers import AutoModel

        try:
            folder = Path(name)
            if not folder.is_dir():
                folder = Path(snapshot_download(name, allow_patterns=_FILES))
            pooling = json.loads(path.read_bytes()) if (path := folder / _FILES[3]).exists() else {}
            description = {
                "config": json.loads((folder / "config.json").read_bytes()),
                "tokenizer": json.loads((folder / "tokenizer.json").read_bytes()),
                "first_token": _pooling_mode(name, pooling) == "cls",
            }
            module = AutoModel.from_pretrained(
                folder, config=_config(description), use_safetensors=True, dtype=torch.float32
            )
            return cls._of(description, module)
        except (OSError, LookupError, ValueError, SafetensorError) as error:
            raise InvalidInputError(
                f"The text model {quote(name)} cannot be loaded ({type(error).__name__}). It must "
                "be a hub id that the worker can reach, or a folder, with config.json, "
                f"tokenizer.json and model.safetensors, and of type {', '.join(ARCHITECTURES)}.",
                code="text_model_unavailable",
            ) from error

    @classmethod
    def restore(cls, description: dict[str, Any], weights: dict[str, NDArray[Any]]) -> Self:
        _require_extra()
        from transformers import AutoModel

        config = _config(description)
        # First without memory, so that a description cannot claim more than its weights hold.
        with torch.device("meta"):
            slots = AutoModel.from_config(config).state_dict()
        if {key: tuple(slot.shape) for key, slot in slots.items()} != {
            key: array.shape for key, array in weights.items()
        }:
            raise ValueError("its text model's weights do not fit its description")
        module = AutoModel.from_config(config)
        module.load_state_dict({key: torch.tensor(array) for key, array in weights.items()})
        return cls._of(description, module)

    @classmethod
    def _of(cls, description: dict[str, Any], module: Any) -> Self:
        from tokenizers import Tokenizer

        try:
            tokenizer = Tokenizer.from_str(json.dumps(description["tokenizer"]))
        except Exception as error:  # The library raises nothing more specific.
            raise ValueError("its tokenizer cannot be read") from error
        if tokenizer.get_vocab_size() > module.config.vocab_size:
            raise ValueError("its tokenizer does not fit its text model")
        tokenizer.enable_truncation(min(MOST_TOKENS, module.config.max_position_embeddings - 2))
        tokenizer.enable_padding(pad_id=module.config.pad_token_id or 0)
        return cls(description, module.eval(), tokenizer)

    @property
    def width(self) -> int:
        return int(self.module.config.hidden_size)

    def weights(self) -> dict[str, NDArray[Any]]:
        return {key: tensor.numpy() for key, tensor in self.module.state_dict().items()}

    @torch.inference_mode()
    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """A vector of length 1 for each text."""
        vectors = np.empty((len(texts), self.width), np.float32)
        by_length = np.argsort([len(text) for text in texts])  # So that little is padded.
        for start in range(0, len(texts), _BATCH_TEXTS):
            places = by_length[start : start + _BATCH_TEXTS]
            tokens = self.tokenizer.encode_batch([texts[at][:MOST_CHARACTERS] for at in places])
            mask = torch.tensor([text.attention_mask for text in tokens])
            states = self.module(torch.tensor([text.ids for text in tokens]), mask)[0]
            first_token = self.description["first_token"]
            pooled = states[:, 0] if first_token else (states * mask[..., None]).sum(dim=1)
            vectors[places] = torch.nn.functional.normalize(pooled).numpy()
        return vectors


def _require_extra() -> None:
    if not find_spec("transformers"):
        raise InvalidInputError(
            "A sentence-embedding model needs an extra. Install it on the API and the workers: "
            "pip install '/path/to/clone[text]'",
            code="missing_extra",
        )


def _pooling_mode(name: str, pooling: dict[str, Any]) -> str:
    """Sentence Transformers names one mode or several. Its older releases set a flag for each."""
    flags = [key for key, value in pooling.items() if key.startswith("pooling_mode_") and value]
    named = pooling.get("pooling_mode") or [_POOLING_FLAGS.get(flag, flag) for flag in flags]
    mode = named if isinstance(named, str) else " and ".join(named) or "mean"
    if mode not in ("cls", "mean"):
        raise InvalidInputError(
            f"The text model {quote(name)} pools its tokens by {quote(mode)}. Choose one that "
            "pools by 'mean' or 'cls'.",
            code="text_model_unavailable",
        )
    return mode


def _config(description: dict[str, Any]) -> Any:
    from transformers import AutoConfig

    stored = description["config"]
    if stored["model_type"] not in ARCHITECTURES:
        raise ValueError("its text model is of an unknown type")
    settings = {key: stored[key] for key in _SETTINGS if key in stored}
    config = AutoConfig.for_model(stored["model_type"], **settings)
    if config.num_hidden_layers > _MOST_LAYERS:
        raise ValueError("its text model has too many layers")
    return config
