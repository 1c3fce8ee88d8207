"""The encoder and the head's arithmetic, on a small random BERT, against independent versions."""

import json
import math
import platform

import numpy as np
import pytest
import torch
import transformers

import toy
from random_encoder import write_encoder, write_head
from spa_nmt import Reviewer, SpaError
from spa_nmt.review.encoder import bert, sentences
from spa_nmt.review.encoder.numpy_layers import gelu
from spa_nmt.review.encoder.sentences import SentenceEncoder, load_tokenizer
from spa_nmt.review.encoder.torch_layers import TorchLayers
from spa_nmt.review.head import Head
from spa_nmt.review.meaning.alignment import beads
from spa_nmt.review.meaning.passages import PassageComparer
from spa_nmt.review.meaning.reading import MOST_TOKENS, Reader

pytestmark = pytest.mark.deployed

TEXTS = [text for pair in toy.pairs(6) for text in pair]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_encoder(tmp_path_factory.mktemp("bert"))


def ids_of(encoder, texts):
    return [encoder.tokenizer.encode(text).ids for text in texts]


@pytest.mark.parametrize(
    ("precision", "variables", "tolerance"),
    [
        ("fp32", {}, 1e-4),
        ("int8", {}, 0.08),
        ("int8", {"SPA_CPU": "avx2"}, 0.08),
        ("fp32", {"SPA_KERNELS": "0"}, 1e-4),
    ],
)
def test_states_and_vectors_are_those_of_transformers(
    folder, monkeypatch, precision, variables, tolerance
):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    encoder = SentenceEncoder(folder, precision, threads=2)
    reference = transformers.BertModel.from_pretrained(folder).eval()
    texts = ids_of(encoder, TEXTS * 3)  # enough for several batches
    vectors = encoder.pooled(TEXTS * 3)
    for ids, states, vector in zip(texts, encoder.states(texts), vectors, strict=True):
        with torch.no_grad():
            expected = reference(torch.tensor([ids]))
        pooled = torch.nn.functional.normalize(expected.pooler_output)[0]
        np.testing.assert_allclose(states, expected.last_hidden_state[0], atol=tolerance)
        np.testing.assert_allclose(vector, pooled, atol=tolerance / 4)


@pytest.mark.parametrize(("system", "machine"), [("Darwin", "arm64"), ("Linux", "aarch64")])
def test_numpy_runs_off_x86_linux_and_agrees_with_the_other_backends(
    folder, monkeypatch, system, machine
):
    native = SentenceEncoder(folder, "fp32")
    monkeypatch.setattr(platform, "system", lambda: system)
    monkeypatch.setattr(platform, "machine", lambda: machine)
    monkeypatch.delattr("os.sched_getaffinity")  # which macOS lacks
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    portable = SentenceEncoder(folder)
    assert (native.layers.name[-4:], portable.layers.name) == ("fp32", "numpy")
    texts = ids_of(native, [*TEXTS, "", "dog " * 510, "開 كلب कुत्ता"])
    in_torch = TorchLayers(native.weights, native.weights.depth, "cpu")
    for other in (native, in_torch):
        for states, expected in zip(portable.states(texts), other.states(texts), strict=True):
            assert states.dtype == np.float32
            np.testing.assert_allclose(states, expected, atol=1e-4)


@pytest.mark.parametrize("backend", ["native", "numpy", "torch"])
def test_a_low_rank_update_is_that_of_the_changed_weights_in_transformers(
    folder, monkeypatch, backend
):
    reference = transformers.BertModel.from_pretrained(folder).eval()
    rng = np.random.default_rng(0)
    update = {}
    for name in (bert.layer_name(1, part) for part in bert.LINEAR_LAYERS):
        weights = reference.get_submodule(name).weight.data
        up, down = (rng.normal(0, 0.2, (size, 3)).astype(np.float16) for size in weights.shape)
        update |= {f"{name}.up": up, f"{name}.down": down.T}
        weights += torch.tensor(up).float() @ torch.tensor(down).float().T
    if backend == "numpy":
        monkeypatch.setattr(platform, "machine", lambda: "aarch64")
    encoder = SentenceEncoder(folder, "fp32", update=update)
    layers = TorchLayers(encoder.weights, 2, "cpu") if backend == "torch" else encoder.layers
    texts = ids_of(encoder, TEXTS)
    for ids, states in zip(texts, layers.states(texts), strict=True):
        with torch.no_grad():
            expected = reference(torch.tensor([ids])).last_hidden_state[0]
        np.testing.assert_allclose(states, expected, atol=1e-3)


def test_an_update_of_another_encoders_shape_is_refused(folder):
    name = bert.layer_name(0, bert.UP)
    update = {f"{name}.up": np.ones((3072, 2)), f"{name}.down": np.ones((2, 64))}
    with pytest.raises(SpaError, match="The head was not fitted to"):
        SentenceEncoder(folder, update=update)


def test_gelu_is_that_of_the_error_function():
    inputs = np.array([*np.linspace(-9, 9, 1001), -1e4, 1e4], np.float32)
    expected = [x * (1 + math.erf(x / math.sqrt(2))) / 2 for x in inputs.tolist()]
    np.testing.assert_allclose(gelu(inputs), expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(
    ("device", "has_torch", "message"),
    [
        ("cuda", False, "needs torch to run on a GPU. Add it with `pip install torch`"),
        ("cuda:99", True, "GPU"),
        ("mps", True, "Unknown device 'mps'"),
    ],
)
def test_a_device_that_cannot_run_is_refused_before_any_download(
    monkeypatch, device, has_torch, message
):
    monkeypatch.setattr(sentences, "find_spec", lambda name: has_torch)
    with pytest.raises(SpaError, match=message):
        Reviewer(encoder="no such folder", device=device)


def test_a_texts_states_do_not_depend_on_its_neighbours(folder):
    encoder = SentenceEncoder(folder)
    texts = ids_of(encoder, TEXTS)
    for ids, together in zip(texts, encoder.states(texts), strict=True):
        assert np.array_equal(encoder.states([ids])[0], together)


def test_each_distinct_text_is_encoded_once(folder, monkeypatch):
    encoder = SentenceEncoder(folder)
    encode = encoder.states
    encoded = []
    monkeypatch.setattr(encoder, "states", lambda texts: encoded.extend(texts) or encode(texts))
    reader = Reader(encoder)
    for texts in (TEXTS + TEXTS, TEXTS[::-1]):
        reader.states(piece for text in texts for piece in reader.whole(text))
    assert encoded == ids_of(encoder, TEXTS)


def test_a_control_token_in_the_text_stays_text(folder):
    ids = load_tokenizer(folder).encode("the [SEP] dog [CLS]").ids
    assert (ids.count(2), ids.count(3)) == (1, 1)


def test_no_word_of_a_long_text_is_left_unread(folder):
    reader = Reader(SentenceEncoder(folder))
    text = "The dog sees the cats. " * 3 + "dog " * 700 + "開開"
    pieces = reader.sentences(text, "en")
    spans = dict.fromkeys(word for piece in pieces for word in piece.words if word)
    assert "".join(text[slice(*span)] for span in spans) == text.replace(" ", "")
    assert max(len(piece.ids) for piece in pieces) <= MOST_TOKENS


@pytest.mark.parametrize("seed", range(10))
def test_sentences_that_were_joined_or_split_are_paired_again(seed):
    rng = np.random.default_rng(seed)
    shapes = rng.permutation([(1, 1)] * 20 + [(1, 2), (2, 1), (1, 3), (3, 1)] * 3).tolist()
    source, translation = [], []
    for shape in shapes:
        clauses = rng.normal(size=(max(shape), 200))
        for side, count in zip((source, translation), shape, strict=True):
            side.extend(clauses if count > 1 else [clauses.sum(0)])
    paired = beads(np.array(source), np.array(translation))
    assert [list(map(len, bead)) for bead in paired] == shapes


@pytest.mark.parametrize("counts", [(2, 90), (90, 2), (40, 41)])
def test_every_sentence_is_in_one_bead_however_uneven_the_sides(counts):
    rng = np.random.default_rng(0)
    paired = beads(*(rng.normal(size=(count, 8)) for count in counts))
    for side, count in enumerate(counts):
        assert [place for bead in paired for place in bead[side]] == list(range(count))


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("tokenizer.json", None, "lacks tokenizer.json"),
        ("tokenizer.json", lambda content: content[:50], "tokenizer.json is damaged"),
        ("model.safetensors", lambda content: content[:-4], "damaged or incomplete"),
        ("model.safetensors", lambda _: b"version https://git-lfs", "damaged or incomplete"),
        ("config.json", lambda _: json.dumps({"model_type": "t5"}).encode(), "no BERT encoder"),
    ],
)
def test_a_damaged_encoder_is_named(folder, tmp_path, name, damage, message):
    for path in folder.iterdir():
        if path.name != name:
            (tmp_path / path.name).symlink_to(path)
        elif damage:
            (tmp_path / name).write_bytes(damage(path.read_bytes()))
    with pytest.raises(SpaError, match=message):
        SentenceEncoder(tmp_path)


def test_two_long_unrelated_texts_are_compared_in_small_passages(folder, tmp_path):
    comparer = PassageComparer(Head.load(write_head(tmp_path / "head")), folder, "int8", 1)
    source = " ".join(english.capitalize() for english, _ in toy.pairs(200, seed=1))
    translation = " ".join(german.capitalize() for _, german in toy.pairs(200, seed=2))
    (passages,) = comparer.compare([(source, translation)], ("en", "de"))
    for side in (0, 1):
        counts = [len(passage.sentences[side]) for passage in passages]
        assert sum(counts) == 200 and 1 <= min(counts) <= max(counts) <= 30
