"""Running encoders, and finding their files."""

import json
import shutil
import socket
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import erf, softmax
from stand_in import HashEncoder

import dyadica as dy
from dyadica.messages import InputError, MissingEncoderError
from dyadica.text.encoders import folders, network
from dyadica.text.encoders.foreign import ForeignEncoder
from dyadica.text.encoders.runtime import _FromWeights
from dyadica.text.encoders.source import ENGLISH, EncoderSource

TEXTS = [
    "My card still has not arrived.",
    "Where is my card?",
    "The café was closed, so we left 😞",
    "How do I sort a list in C#?",
    "refund",
    "The flight was cancelled and nobody at the desk could say when the next one would leave.",
]


def folder_of(source):
    return folders.cached(source.name, source.revision).path


def test_eight_bits_agree_with_the_published_graph(encoder):
    ours = encoder().encoder.encode(TEXTS)
    published = encoder("Xenova/all-MiniLM-L6-v2").encoder.encode(TEXTS)
    assert np.vecdot(ours, published).min() > 0.98
    assert_allclose(ours @ ours.T, published @ published.T, atol=0.04)


def test_a_vector_depends_on_its_text_alone(encoder):
    encode = encoder().encoder.encode
    together = encode([*TEXTS, *(f"{text} indeed" for text in TEXTS)] * 20)
    dy.set_threads(1)
    assert_array_equal(np.vstack([encode([text]) for text in TEXTS]), together[: len(TEXTS)])


def test_a_ready_made_eight_bit_graph_is_run_a_text_at_a_time(encoder, tmp_path):
    from huggingface_hub import hf_hub_download

    source = encoder("Xenova/all-MiniLM-L6-v2")
    for name in "config.json", "tokenizer.json":
        shutil.copy(folder_of(source) / name, tmp_path)
    shutil.copy(hf_hub_download(source.name, "onnx/model_quantized.onnx"), tmp_path)
    encode = EncoderSource.chosen(tmp_path).encoder.encode
    same_length = ["red wine", "lost card", "late train"]
    assert_array_equal(encode(same_length)[:1], encode(same_length[:1]))


def test_the_end_of_a_long_text_counts(encoder):
    opening = "The committee met on Tuesday and approved the minutes of its last meeting. " * 20
    ending = "A comet with a long icy tail passed Jupiter, and astronomers watched it. " * 20
    whole, start, query = encoder().encoder.encode([opening + ending, opening, "a comet"])
    assert whole @ query > start @ query + 0.25


def test_a_foreign_encoder_gets_passages_that_fit():
    model = HashEncoder()
    model.max_seq_length = 10
    texts = ["one two three four five six seven eight nine ten eleven twelve", "望远镜" * 12, "a"]
    assert ForeignEncoder(model).encode(texts).shape == (3, 48)
    assert max(len(passage.encode()) for passage in model.seen) <= 30
    assert "".join(model.seen).replace(" ", "") == "".join(texts).replace(" ", "")


@pytest.mark.parametrize("given", [None, [[1.0, 2.0]] * 5, [[np.nan, 1.0]], ["a"]])
def test_an_encoder_that_returns_no_vectors_is_named(given):
    class Odd:
        def encode(self, texts):
            return given

    with pytest.raises(InputError, match="a row of finite numbers"):
        EncoderSource.chosen(Odd())


def naive_network(weights, family, ids, heads):
    names = network.NAMES.get(family, network.BERT)

    def linear(x, name):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(x, name):
        z = (x - x.mean(-1, keepdims=True)) / x.std(-1, keepdims=True)
        return z * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    places = np.arange(len(ids)) + 2 * (family in ("roberta", "mpnet"))
    x = weights["embeddings.word_embeddings.weight"][ids].astype(float)
    x += weights["embeddings.position_embeddings.weight"][places]
    x += weights.get("embeddings.token_type_embeddings.weight", [0])[0]
    x = norm(x, "embeddings.LayerNorm")
    prefix = f"{names.layer}.0."
    q, k, v = (np.stack(np.split(linear(x, prefix + n), heads, axis=1)) for n in names.attention)
    scores = q @ k.mT / np.sqrt(q.shape[-1])
    if family == "mpnet":  # up to 7 places apart, each distance has a bucket on either side
        apart = places[None] - places[:, None]
        scores += weights["encoder.relative_attention_bias.weight"].T[
            :, abs(apart) + 16 * (apart > 0)
        ]
    read = np.hstack(softmax(scores, axis=-1) @ v)
    x = norm(x + linear(read, prefix + names.mixed), prefix + names.first_norm)
    wide = linear(x, prefix + names.wide)
    narrow = linear(wide * (1 + erf(wide / 2**0.5)) / 2, prefix + names.narrow)
    return norm(x + narrow, prefix + names.second_norm)


@pytest.mark.parametrize(("width", "error"), [(64, 0.12), (400, 1e-4)])
@pytest.mark.parametrize("family", ["bert", "roberta", "distilbert", "mpnet"])
def test_each_family_matches_a_naive_network(family, width, error, tmp_path):
    from safetensors.numpy import save_file

    random = np.random.default_rng(0)
    names = network.NAMES.get(family, network.BERT)
    tables = {"word": 30, "position": 12}
    if family in ("bert", "roberta"):
        tables["token_type"] = 2
    weights = {
        f"embeddings.{name}_embeddings.weight": random.normal(size=(rows, width))
        for name, rows in tables.items()
    }
    weights["encoder.relative_attention_bias.weight"] = random.normal(size=(32, 4))
    prefix = f"{names.layer}.0."
    for name in *names.attention, names.mixed, names.wide, names.narrow:
        weights[f"{prefix}{name}.weight"] = random.normal(size=(width, width)) / width**0.5
        weights[f"{prefix}{name}.bias"] = random.normal(size=width) / 3
    for name in "embeddings.LayerNorm", prefix + names.first_norm, prefix + names.second_norm:
        weights[f"{name}.weight"] = random.uniform(0.5, 1.5, width)
        weights[f"{name}.bias"] = random.normal(size=width) / 3
    save_file({f"net.{n}": each.astype("f") for n, each in weights.items()}, tmp_path / "w")
    config = {"model_type": family, "n_heads": 4, "n_layers": 1, "pad_token_id": 1}
    ids = np.array([3, 9, 4, 4, 21, 7, 2])
    found = _FromWeights(tmp_path / "w", config)(ids[None])[0]
    assert_allclose(found, naive_network(weights, family, ids, 4), atol=error)


def test_a_folder_is_an_encoder_and_may_move(encoder, tmp_path):
    source = encoder()
    (tmp_path / "here").symlink_to(folder_of(source))
    from_folder = EncoderSource.chosen(tmp_path / "here", source)
    assert from_folder.revision is None
    assert_array_equal(from_folder.replaced().encoder.encode(TEXTS), source.encoder.encode(TEXTS))
    with pytest.raises(MissingEncoderError, match="--encoder FOLDER"):
        _ = from_folder.replaced(folder=str(tmp_path / "gone")).encoder


def test_another_encoder_is_refused():
    first = EncoderSource.chosen(HashEncoder())
    assert EncoderSource.chosen(HashEncoder(), first).is_object
    for other in HashEncoder(salt="x"), HashEncoder(dimensions=5):
        with pytest.raises(InputError, match="gives other vectors"):
            EncoderSource.chosen(other, first)


def test_code_in_a_folder_never_runs(tmp_path):
    config = {"model_type": "own", "auto_map": {"AutoModel": "code.Model"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "code.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    (tmp_path / "model.safetensors").write_text("")
    with pytest.raises(InputError, match="code of its own"):
        EncoderSource.chosen(tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "holds no encoder"),
        ({"config.json": "{"}, "is damaged"),
        ({"config.json": '{"a": 1}', "tokenizer.json": "", "model.onnx": "x"}, "Cannot read"),
    ],
)
def test_a_bad_folder_gets_a_message(files, message, tmp_path):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        EncoderSource.chosen(tmp_path)


def test_a_missing_folder_is_not_sought_on_the_hub():
    with pytest.raises(InputError, match="is no folder"):
        EncoderSource.chosen("./models/mine")


def test_without_the_extra_the_message_names_it(monkeypatch):
    monkeypatch.setattr("dyadica.text.encoders.source.find_spec", lambda name: None)
    with pytest.raises(dy.DyadicaError, match="extra 'embed'"):
        EncoderSource.chosen("english")


@pytest.mark.slow
def test_without_a_network_there_is_one_message(sample, tmp_path, monkeypatch):
    with socket.socket() as refusing:  # bound, and not listening
        refusing.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{refusing.getsockname()[1]}")
        monkeypatch.setenv("HF_HOME", str(tmp_path))
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.delenv("HF_HUB_CACHE", raising=False)
        command = [sys.executable, "-m", "dyadica", "cluster", sample / "articles.csv", "--embed"]
        ran = subprocess.run(command, capture_output=True, text=True)
    assert ran.returncode == 1
    assert f"Cannot download the encoder {ENGLISH}: the hub cannot be reached" in ran.stderr
    assert "Traceback" not in ran.stderr
    assert "Retry" not in ran.stderr
