"""What every backend promises, and what it refuses."""

import numpy as np
import pytest
import torch

import toy
from random_bundles import END, numbered_tokenizer, odd_bundle, random_sentences, random_weights
from spa_nmt import SpaError, Translator
from spa_nmt.backends import batching
from spa_nmt.backends.native import scheduling
from spa_nmt.models.architecture import Architecture
from spa_nmt.models.bundle import Bundle
from spa_nmt.models.weights import Checkpoint
from spa_nmt.uncertainty import sequences

pytestmark = pytest.mark.engine

SIZE = 141
SOURCES = random_sentences(4, SIZE)
# A backend, a precision, and the value of SPA_KERNELS.
WAYS = [
    ("native", "fp32", "1"),
    ("native", "int8", "1"),
    ("torch", "fp32", "1"),
    ("torch", "fp32", "0"),
    ("torch", "int8", "1"),
]


@pytest.fixture(scope="module")
def tokenizer(tmp_path_factory):
    return numbered_tokenizer(tmp_path_factory.mktemp("tokenizer"), SIZE)


@pytest.fixture(params=WAYS, ids="-".join)
def open_backend(request, monkeypatch):
    name, precision, kernels = request.param
    monkeypatch.setenv("SPA_KERNELS", kernels)
    return lambda bundle, **settings: (
        Translator(bundle, "cpu", precision, backend=name, **settings).decoder
    )


def fond_of_unknowns(tokenizer, **options):
    bundle = odd_bundle(tokenizer, 1, **options)
    for member in bundle.members:
        member.weights["decoder.output_projection.bias"][tokenizer.special.unknown] = 5
    return bundle


def test_a_search_can_ban_the_unknown_token_and_keeps_the_models_scores(tokenizer, open_backend):
    unknown = tokenizer.special.unknown
    backend = open_backend(fond_of_unknowns(tokenizer))
    banned = backend.translate(SOURCES, ban_unknown=True)
    for record in banned:
        assert len(record.hypotheses) == 4
        assert not any(unknown in hypothesis.ids for hypothesis in record.hypotheses)
    scored = backend.score(SOURCES, [record.best.ids for record in banned])
    for record, rescored in zip(banned, scored, strict=True):
        np.testing.assert_allclose(record.best.log_probs, rescored.best.log_probs, atol=0.02)
    assert all(unknown in record.best.ids for record in backend.translate(SOURCES))


def test_both_backends_find_the_same_hypotheses_under_a_ban(tokenizer):
    bundle = fond_of_unknowns(tokenizer)
    biases = bundle.members[0].weights["decoder.output_projection.bias"]
    biases[[tokenizer.special.pad, END]] = 4  # All three banned tokens lead at the first step.

    def hypotheses(name):
        records = Translator(bundle, backend=name).decoder.translate(SOURCES, ban_unknown=True)
        return [[hypothesis.ids for hypothesis in record.hypotheses] for record in records]

    assert hypotheses("native") == hypotheses("torch")


@pytest.mark.parametrize(("members", "samples"), [(2, 0), (1, 3)])
def test_the_ban_holds_for_ensembles_and_dropout_samples(tokenizer, members, samples):
    bundle = fond_of_unknowns(tokenizer, student="categorical", members=members)
    backend = Translator(bundle, "cpu", dropout_samples=samples).decoder
    for record in backend.translate(SOURCES, ban_unknown=True):
        assert tokenizer.special.unknown not in record.best.ids


@pytest.mark.parametrize("value", [torch.nan, torch.inf])
@pytest.mark.parametrize(
    "weight",
    [
        "encoder.layers.0.fc1.weight",
        "encoder.layers.0.fc1.bias",
        "decoder.layers.1.self_attn.v_proj.weight",
        "decoder.layers.1.final_layer_norm.weight",
        "decoder.output_projection.weight",
        "decoder.output_projection.bias",
        "decoder.scale_head.weight",
    ],
)
@pytest.mark.parametrize("action", ["translate", "score"])
def test_one_weight_that_is_not_finite_never_gives_a_result(
    tokenizer, open_backend, action, weight, value
):
    bundle = odd_bundle(tokenizer, 1)
    bundle.members[0].weights[weight][5] = value
    arguments = [SOURCES] if action == "translate" else [SOURCES, SOURCES]
    with pytest.raises(SpaError, match="not numbers: its training has diverged"):
        getattr(open_backend(bundle), action)(*arguments)


def test_an_overflow_in_fp16_names_bf16(tokenizer):
    bundle = odd_bundle(tokenizer, 0)
    bundle.members[0].weights["decoder.layers.0.fc2.weight"] *= 1e6
    assert Translator(bundle, "cpu", "bf16").decoder.translate(SOURCES)
    with pytest.raises(SpaError, match=r"overflows in fp16.*bf16"):
        Translator(bundle, "cpu", "fp16").decoder.translate(SOURCES)


def test_t5_is_refused_in_fp16_before_anything_is_decoded(tokenizer):
    with pytest.raises(SpaError, match=r"T5 models overflow in fp16.*bf16"):
        Translator(odd_bundle(tokenizer, 2), "cpu", "fp16")


@pytest.mark.parametrize("name", ["native", "torch"])
def test_settings_that_need_more_memory_than_there_is_are_refused(tokenizer, name, monkeypatch):
    monkeypatch.setattr(batching, "machine_memory", lambda: 2 * 10**9)
    architecture = Architecture(encoder_layers=1, decoder_layers=1)
    checkpoint = Checkpoint(architecture, random_weights(architecture, tokenizer))
    bundle = Bundle.assemble([checkpoint], tokenizer)
    backend = Translator(bundle, "cpu", backend=name, beam=1000, max_len_b=1000).decoder
    with pytest.raises(SpaError, match=r"may need [\d.]+ GB.*has 2\.0 GB\. Lower the beam"):
        backend.translate(SOURCES)
    assert len(backend.score(SOURCES, SOURCES)) == len(SOURCES)  # Scoring needs no beam.


def test_an_allocation_that_fails_in_a_native_worker_is_explained(tokenizer, monkeypatch):
    backend = Translator(odd_bundle(tokenizer, 0), backend="native", threads=2).decoder
    monkeypatch.setattr(scheduling, "aligned", lambda size, zeroed: np.empty(1 << 60, np.uint8))
    with pytest.raises(SpaError, match=r"run out of memory\. Lower the beam"):
        backend.translate(SOURCES)


@pytest.mark.parametrize("name", ["native", "torch"])
def test_no_sentences_give_no_records(tokenizer, name):
    backend = Translator(odd_bundle(tokenizer, 0), "cpu", backend=name).decoder
    assert backend.translate([]) == backend.score([], []) == list(backend.encoder_states([])) == []


def test_a_repeated_line_is_decoded_once_and_gets_a_row_of_its_own(bundles, monkeypatch):
    translator = Translator.load(bundles / "pre")
    decoded = []
    translate = translator.decoder.translate

    def watched_translate(sources, **options):
        decoded.extend(sources)
        return translate(sources, **options)

    monkeypatch.setattr(translator.decoder, "translate", watched_translate)
    lines = ["the dog", "the cat", "the  dog", "the dog"]
    rows = translator.translate(lines)
    assert len(decoded) == 2
    assert [(row.line, row.source) for row in rows] == list(enumerate(lines, 1))
    assert rows[0].log_prob == rows[2].log_prob == rows[3].log_prob != rows[1].log_prob


@pytest.mark.parametrize("name", ["native", "torch"])
def test_each_hypothesis_that_someone_reads_has_its_text(bundles, name, monkeypatch):
    translator = Translator.load(bundles / "pre", backend=name)
    lines = [toy.pairs(1, seed=7)[0][0]]
    (record,) = translator.records(lines)
    texts = [translator.tokenizer.target.decode(hypothesis.ids) for hypothesis in record.hypotheses]
    assert len(texts) > 2 and all(texts)
    assert [hypothesis.text for hypothesis in record.hypotheses] == texts
    (row,) = translator.translate(lines, nbest=2)
    assert [entry["translation"] for entry in row.nbest] == texts[:2]

    last_length = sequences.Measure(lambda record, _: len(record.hypotheses[-1].text), "plugin")
    monkeypatch.setitem(sequences.MEASURES, "last_length", last_length)
    assert translator.translate(lines)[0].measures["last_length"] == len(texts[-1])
