"""The native decoder, in each build that this processor runs, held to the torch one."""

import ctypes
import json
import random
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

import toy
from spa_nmt import SpaError, Translator
from spa_nmt.backends.native import packing, structures
from spa_nmt.kernels import library
from spa_nmt.models import t5
from spa_nmt.models.architecture import T5, Architecture, Bart
from spa_nmt.models.bundle import Bundle
from spa_nmt.models.weights import Checkpoint
from spa_nmt.text.fairseq import load_tokenizer, write_settings
from spa_nmt.text.moses import TextSettings
from spa_nmt.uncertainty import sequences

pytestmark = pytest.mark.engine

SOURCES = [source for source, _ in toy.pairs(60, seed=7)] + ["the dog " * 120, "dog"]


@pytest.fixture(params=library.processors(), autouse=True)
def processor(request, monkeypatch):
    monkeypatch.setenv("SPA_CPU", request.param)


def assert_alike(found, expected, tolerance):
    for own, other in zip(found, expected, strict=True):
        assert [one.ids for one in own.hypotheses] == [one.ids for one in other.hypotheses]
        assert (own.source_ids, own.warnings) == (other.source_ids, other.warnings)
        np.testing.assert_allclose(own.encoder_mean, other.encoder_mean, atol=tolerance, rtol=0)
        for first, second in zip(own.hypotheses, other.hypotheses, strict=True):
            assert list(first.measures) == list(second.measures) and first.text == second.text
            values = ([one.log_probs, *one.measures.values()] for one in (first, second))
            np.testing.assert_allclose(*values, atol=tolerance, rtol=0)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("post", {}),
        ("learned", {"beam": 1}),
        ("pre", {"beam": 7, "lenpen": 1.5, "max_len_a": 0, "max_len_b": 3}),
        ("student", {}),
        ("student", {"estimator": "second_order"}),
    ],
)
def test_fp32_finds_torchs_hypotheses_and_measures(bundles, student, name, settings):
    both = [
        Translator.load(bundles / name, backend=backend, **settings)
        for backend in ("native", "torch")
    ]
    assert_alike(*(list(one.records(SOURCES[-14:])) for one in both), 1e-3)
    assert_alike(
        *(list(one.scored_records(SOURCES[:9], ["", *SOURCES[1:9]])) for one in both), 1e-3
    )


def random_bundle(tokenizer, seed):
    """Widths that are no multiple of a vector, and every switch of the architectures."""
    rng, kind = random.Random(seed), (Architecture, Bart, T5)[seed % 3]
    heads = rng.choice([1, 2, 3])
    both = {"embed_dim": heads * rng.choice([6, 20, 64, 128]), "attention_heads": heads}
    both |= {
        "normalize_before": kind is T5 or rng.random() < 0.5,
        "learned_pos": kind is not T5 and rng.random() < 0.5,
    }
    settings = {
        f"{side}_{name}": value for side in ("encoder", "decoder") for name, value in both.items()
    }
    settings |= {
        "encoder_layers": 1,
        "decoder_layers": 2,
        "encoder_ffn_embed_dim": 50,
        "decoder_ffn_embed_dim": 256,
    }
    settings |= {"activation_fn": ("relu", "gelu", "gelu_fast", "silu")[seed % 4]}
    if kind is T5:
        settings |= {
            "gated": seed % 2 == 0,
            "head_dim": rng.choice([8, 80]),
            "max_distance": 12,
            "buckets": 8,
        }
    else:
        settings |= {"layernorm_embedding": seed % 2 == 0, "no_scale_embedding": rng.random() < 0.5}
        settings |= (
            {"marian_positions": not both["learned_pos"], "output_bias": True}
            if kind is Bart
            else {}
        )
    torch.manual_seed(seed)
    shapes = (architecture := kind(**settings)).shapes(*tokenizer.sizes, scale_head=True)
    weights = {
        name: torch.randn(shape) * shape[1] ** -0.5
        if len(shape) == 2
        else name.endswith("weight") + 0.1 * torch.randn(shape)
        for name, shape in shapes.items()
    }
    if kind is T5:  # which leaves the scaling of attention to its weights
        weights |= {
            name: own * settings["head_dim"] ** -0.5
            for name, own in weights.items()
            if "q_proj" in name
        }
    special = replace(
        tokenizer.special, source_prefix=(5, 6)[: seed % 3], target_start=(2, 7)[: 1 + seed % 2]
    )
    return Bundle.assemble(
        [Checkpoint(architecture, weights, "gaussian", special)],
        tokenizer,
        3,
        max_len_a=0,
        max_len_b=18,
    )


@pytest.mark.parametrize("seed", range(12))
def test_any_architecture_gives_torchs_figures_and_int8_comes_near(bundles, seed, monkeypatch):
    monkeypatch.setattr(packing, "BLOCK_ROWS", 7 + seed)
    bundle = random_bundle(Bundle.load(bundles / "pre").tokenizer, seed)
    kinds = (("fp32", "torch"), ("fp32", "native"), ("int8", "native"))
    exact, native, rounded = (
        Translator(bundle, "cpu", precision, backend=backend) for precision, backend in kinds
    )
    for translator in (exact, native):
        translator.decoder.keeps_states = True
    expected, found = (list(one.records(SOURCES[:3])) for one in (exact, native))
    assert_alike(found, expected, 1e-3)
    for name in ("states", "embeddings"):
        np.testing.assert_allclose(
            getattr(found[2].best, name), getattr(expected[2].best, name), atol=1e-3
        )
    near, far = (
        np.concatenate(
            [record.best.log_probs for record in one.scored_records(SOURCES[:5], SOURCES[5:10])]
        )
        for one in (rounded, exact)
    )
    assert 0 < np.abs(near - far).mean() < 0.06 * far.std()


@pytest.mark.parametrize("log_scale", [-2, 0])
@pytest.mark.parametrize("sharpness", [1, 4])
def test_int8s_sample_of_a_long_tail_stands_for_all_of_it(tmp_path, log_scale, sharpness):
    write_settings(tmp_path, ("en", "de"), TextSettings())
    for side in ("source", "target"):
        (tmp_path / f"{side}.dict").write_text("".join(f"w{n} 1\n" for n in range(4997)))
    tokenizer, architecture = load_tokenizer(tmp_path), Architecture(1, 1, 128, 128, 64, 64)
    torch.manual_seed(0)
    weights = {
        name: torch.randn(shape) * shape[1] ** -0.5
        if len(shape) == 2
        else torch.ones(shape) * name.endswith("weight")
        for name, shape in architecture.shapes(*tokenizer.sizes, scale_head=True).items()
    }
    weights["decoder.output_projection.weight"] *= sharpness
    weights["decoder.scale_head.weight"] *= 0.2
    weights["decoder.scale_head.bias"] += log_scale
    bundle = Bundle.assemble([Checkpoint(architecture, weights, "laplace")], tokenizer)
    ids = [[*own, 2] for own in np.random.default_rng(0).integers(4, 5000, (8, 9)).tolist()]
    found, expected = (
        [
            record.best.measures
            for record in Translator(bundle, "cpu", kind, backend=backend).decoder.score(ids, ids)
        ]
        for kind, backend in (("int8", "native"), ("fp32", "torch"))
    )
    for name in ("TU", "KU", "RMI", "TU_second_order", "KU_second_order"):
        near, exact = (np.concatenate([own[name] for own in side]) for side in (found, expected))
        assert np.abs(near - exact).mean() < 0.05 * exact.mean(), name


@pytest.mark.parametrize("inputs", [64, 512])
def test_int8_sums_are_exact_for_the_worst_inputs(inputs):
    processor, outputs, random = library.processors()[0], 64, np.random.default_rng(inputs)
    own, (panel, highest) = (
        structures.native_library(processor, "int8"),
        {"avx2": (16, 127), "avx512": (64, 255)}[processor],
    )
    weights = random.normal(size=(outputs, inputs)).astype(np.float32)
    weights[:32] = 1e-3 * weights[:32] + np.eye(
        32, inputs
    )  # once turned, all of a row's weights are at its peak
    packed, (bias, scales, offsets) = (
        np.zeros(weights.size, np.int8),
        np.zeros((3, outputs), np.float32),
    )
    linear = structures.Linear(
        outputs, inputs, *(array.ctypes.data for array in (packed, bias, scales, offsets))
    )
    own.pack(
        linear,
        weights.ctypes.data,
        0,
        outputs,
        (spare := structures.aligned(8 * inputs)).ctypes.data,
    )
    levels = (
        packed.reshape(-1, inputs // 4, panel, 4)
        .swapaxes(1, 2)
        .reshape(outputs, inputs)
        .astype(int)
    )
    assert np.median(abs(levels[32:]).max(1)) > 120

    x = np.where(np.concatenate([levels > 0, levels < 0]), highest, 1).astype(np.uint8)
    ones, found = np.ones(len(x), np.float32), np.zeros((len(x), outputs), np.float32)
    operand = (ctypes.c_int64 * 5)(
        len(x), inputs, x.ctypes.data, ones.ctypes.data, spare.ctypes.data
    )
    arguments = (
        ctypes.byref(structures.Team(1)),
        ctypes.byref(linear),
        operand,
        0,
        outputs,
        found.ctypes.data,
        outputs,
    )
    own.multiply.argtypes = [ctypes.c_void_p] * len(arguments)
    own.multiply(*arguments)
    np.testing.assert_allclose(
        found, (x.astype(int) - (highest + 1) // 2) @ levels.T * scales, rtol=1e-6
    )


@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_neighbours_refills_and_threads_change_no_bit(student, precision):
    def records(lines, **settings):
        return list(
            Translator.load(student, precision=precision, backend="native", **settings).records(
                lines
            )
        )

    alone = Translator.load(student, precision=precision, threads=1)
    expected = [next(alone.records([line])) for line in SOURCES]
    for settings in ({"threads": 1}, {"threads": 3}, {"threads": 2, "batch_tokens": 20}):
        assert_alike(records(SOURCES, **settings), expected, 0)


def test_threads_that_share_one_sentences_products_change_no_bit(bundles):
    tokenizer, architecture = Bundle.load(bundles / "pre").tokenizer, Architecture(1, 1)
    torch.manual_seed(0)
    weights = {
        name: torch.randn(shape) / shape[-1] ** 0.5
        for name, shape in architecture.shapes(*tokenizer.sizes).items()
    }
    bundle = Bundle.assemble([Checkpoint(architecture, weights)], tokenizer)
    assert_alike(
        *(list(Translator(bundle, "cpu", "int8", threads=n).records(SOURCES[:1])) for n in (1, 3)),
        0,
    )


def test_a_repeated_line_is_decoded_once_and_gets_a_row_of_its_own(bundles, monkeypatch):
    translator, asked = Translator.load(bundles / "pre"), []
    decode = translator.decoder.translate
    monkeypatch.setattr(
        translator.decoder,
        "translate",
        lambda ids, **rest: asked.extend(ids) or decode(ids, **rest),
    )
    lines = ["the dog", "the cat", "the  dog", "the dog"]
    rows = translator.translate(lines)
    assert len(asked) == 2 and [(row.line, row.source) for row in rows] == list(enumerate(lines, 1))
    assert rows[0].log_prob == rows[2].log_prob == rows[3].log_prob != rows[1].log_prob


@pytest.mark.parametrize("backend", ["native", "torch"])
def test_each_hypothesis_that_someone_reads_has_its_text(bundles, backend, monkeypatch):
    translator = Translator.load(bundles / "pre", backend=backend)
    (record,) = translator.records(SOURCES[:1])
    texts = [translator.tokenizer.target.decode(own.ids) for own in record.hypotheses]
    assert len(texts) > 2 and all(texts) and [own.text for own in record.hypotheses] == texts
    assert [
        own["translation"] for own in translator.translate(SOURCES[:1], nbest=2)[0].nbest
    ] == texts[:2]
    last = sequences.Measure(lambda own, _: len(own.hypotheses[-1].text), "plugin")
    monkeypatch.setitem(sequences.MEASURES, "last", last)
    assert translator.translate(SOURCES[:1])[0].measures["last"] == len(texts[-1])


@pytest.mark.parametrize(("reach", "buckets"), [(128, 32), (64, 32), (12, 8), (1000, 64)])
@pytest.mark.parametrize("both_ways", [False, True])
def test_relative_buckets_are_torchs(reach, buckets, both_ways):
    gaps = np.arange(-2 * reach, 2 * reach)
    expected = t5.relative_buckets(torch.tensor(gaps), both_ways, buckets, reach)
    assert (
        packing.relative_buckets(reach, both_ways, buckets)[
            gaps.clip(-reach, reach) + reach
        ].tolist()
        == expected.tolist()
    )


def test_what_it_cannot_run_goes_to_torch_or_is_refused_by_name(bundles, monkeypatch):
    for name, settings, cause in (
        ("pre+post+learned", {}, "a single model"),
        ("pre", {"dropout_samples": 2}, "without dropout"),
        ("pre", {"precision": "bf16"}, "fp32 or int8"),
    ):
        assert Translator.load(bundles / name, **settings).decoder.name == "torch"
        with pytest.raises(SpaError, match=cause):
            Translator.load(bundles / name, backend="native", **settings)
    monkeypatch.setenv("SPA_KERNELS", "0")
    assert Translator.load(bundles / "pre", precision="int8").decoder.name == "torch"


def test_weights_that_are_not_numbers_are_reported(bundles):
    bundle = Bundle.load(bundles / "pre")
    bundle.members[0].weights = {
        name: weight * torch.nan for name, weight in bundle.members[0].weights.items()
    }
    with pytest.raises(SpaError, match="diverged"):
        Translator(bundle).translate(SOURCES[:2])


def test_translating_and_help_import_no_torch(student, tmp_path):
    (tmp_path / "in").write_text("the dog\n")
    program = "import sys; from spa_nmt.cli.main import main; main(sys.argv[1:]); print('torch' in sys.modules)"
    arguments = [
        "translate",
        "-m",
        student,
        "-i",
        tmp_path / "in",
        "--format",
        "jsonl",
        "--precision",
        "int8",
    ]
    row, imported = subprocess.check_output(
        [sys.executable, "-c", program, *arguments], text=True
    ).splitlines()
    assert json.loads(row)["knowledge_uncertainty"] > 0 and imported == "False"
