"""With a tiny model made here, so that nothing is downloaded. They need the `text` extra."""

import json
import shutil

import numpy as np
import pytest
import torch

from steadygraph.config.model import ModelConfig
from steadygraph.errors import InvalidInputError
from steadygraph.graphs.features.transform import FeatureTransform
from steadygraph.models.features.text.encoder import SentenceEncoder
from steadygraph.models.features.text.network import SentenceNetwork
from steadygraph.models.jobs.train import train
from steadygraph.models.serving.stored_model import StoredModel
from tests.support.changes import as_sent
from tests.support.uploads import upload

transformers = pytest.importorskip("transformers")

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *"abcdefgh"]
TITLES = ["a b", "a b c d e", "c d", "e f g", "g h a", None]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("text-model")
    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2}
    config = transformers.BertConfig(vocab_size=len(WORDS), num_hidden_layers=1, **sizes)
    transformers.BertModel(config).save_pretrained(folder)
    vocabulary = {word: place for place, word in enumerate(WORDS)}
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    return folder


def graph_of(titles):
    nodes = [
        {"id": at, "size": at, "title": title, "label": "xy"[at % 2]}
        for at, title in enumerate(titles)
    ]
    return upload(file={"nodes": nodes}, text_columns=["title"]).graph


@pytest.fixture
def fitted(folder):
    encoder = SentenceEncoder(SentenceNetwork.fetch(str(folder)))
    return FeatureTransform.fit(graph_of(TITLES), encoder)


def test_a_stored_encoder_reads_new_text_as_the_fitted_one(fitted, tmp_path):
    fitted.embedding.encoder.save(tmp_path)
    loaded = FeatureTransform.from_json(fitted.to_json(), SentenceEncoder.load(tmp_path))
    titles = ["h g", "a b", None, "b b a c d e f"]
    expected = fitted.apply(graph_of(titles))
    online = as_sent(loaded, [{"size": at, "title": text} for at, text in enumerate(titles)])
    assert online.names[:5] == ("size", "title[0]", "title[1]", "title[2]", "title[3]")
    assert np.allclose(online.x.toarray(), expected.x.toarray(), atol=1e-3)
    assert len(np.unique(online.values[:, 1])) == 4
    assert online.warnings == expected.warnings == []


def test_a_trained_model_carries_its_text_model(folder, tmp_path):
    graph = graph_of(TITLES * 8)
    copy = shutil.copytree(folder, tmp_path / "copy")
    trained = train(graph, ModelConfig(model="trees", text_model=str(copy)).resolved()).model
    shutil.rmtree(copy)
    trained.save(tmp_path)
    new = [{"size": 1, "title": "h h d"}]
    before, after = (
        as_sent(model.classifier.transform, new).values
        for model in (trained, StoredModel.load(tmp_path))
    )
    assert before.shape == (1, 5)
    assert np.array_equal(before, after)


@pytest.mark.parametrize("change", [{"hidden_size": 2**20}, {"model_type": "llama"}])
def test_a_description_that_does_not_fit_is_refused(fitted, change):
    network = fitted.embedding.encoder.network
    changed = network.description | {"config": network.description["config"] | change}
    with pytest.raises(ValueError, match="text model"):
        SentenceNetwork.restore(changed, network.weights())


def pooled_by(pooling, folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    (copy / "1_Pooling").mkdir()
    (copy / "1_Pooling/config.json").write_text(json.dumps(pooling))
    return SentenceNetwork.fetch(str(copy))


@pytest.mark.parametrize(
    ("pooling", "takes_first"),
    [
        ({"pooling_mode": "cls"}, True),
        ({"pooling_mode": ["cls"]}, True),
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, True),
        ({"pooling_mode": "mean", "pooling_mode_cls_token": True}, False),
        ({"pooling_mode_cls_token": False, "pooling_mode_mean_tokens": True}, False),
    ],
)
def test_tokens_are_pooled_as_the_model_says(folder, tmp_path, pooling, takes_first):
    network = pooled_by(pooling, folder, tmp_path)
    states = network.module(torch.tensor([network.tokenizer.encode("a b c").ids]))[0][0].detach()
    expected = states[0] if takes_first else states.mean(dim=0)
    assert np.allclose(network.embed(["a b c"])[0], expected / expected.norm(), atol=1e-5)


@pytest.mark.parametrize(
    "pooling",
    [{"pooling_mode": "max"}, {"pooling_mode": ["cls", "max"]}, {"pooling_mode_max_tokens": True}],
)
def test_another_way_of_pooling_is_refused(folder, tmp_path, pooling):
    with pytest.raises(InvalidInputError, match=r"pools its tokens by .*max"):
        pooled_by(pooling, folder, tmp_path)


def test_a_folder_without_safetensors_is_refused(folder, tmp_path):
    for name in ("config.json", "tokenizer.json"):
        (tmp_path / name).write_bytes((folder / name).read_bytes())
    (tmp_path / "pytorch_model.bin").write_bytes(b"never read")
    with pytest.raises(InvalidInputError, match=r"model\.safetensors"):
        SentenceNetwork.fetch(str(tmp_path))
