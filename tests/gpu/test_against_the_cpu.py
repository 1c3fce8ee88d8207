"""A GPU's results, held to the CPU's. Without a GPU these tests are skipped.

They need neither fairseq nor a download. SPA_TEST_DEVICE=cpu runs all but those of a GPU's memory
on the CPU, to try the tests themselves.
"""

import copy
import gc
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import toy
from random_bundles import numbered_tokenizer, odd_bundle, random_sentences, random_weights
from spa_nmt import SpaError, Translator
from spa_nmt.backends.torch import decoder as torch_decoder
from spa_nmt.cli.main import main
from spa_nmt.documents.labels import Labels
from spa_nmt.kernels import cuda
from spa_nmt.models.architecture import SCALE_HEAD, Architecture
from spa_nmt.models.bundle import Bundle
from spa_nmt.models.weights import Checkpoint
from spa_nmt.students import get_student
from spa_nmt.students.objectives import Batch, Distillation
from spa_nmt.students.teachers import StoredTeachers

DEVICE = os.environ.get("SPA_TEST_DEVICE", "cuda")
pytestmark = [
    pytest.mark.deployed,
    pytest.mark.skipif(DEVICE != "cpu" and not torch.cuda.is_available(), reason="needs a GPU"),
]
only_on_a_gpu = pytest.mark.skipif(DEVICE == "cpu", reason="needs a GPU")

FORMATS = Path(__file__).parents[1] / "formats"
STORED_BUNDLES = ("v1/bundle", "v2/bundle", "v2/marian_bundle")
STUDENTS = ("categorical", "dirichlet", "gaussian", "laplace")
SIZE = 301
SOURCES = random_sentences(20, SIZE)
PAIRS = toy.pairs(150, seed=3)
LINES = [source for source, _ in PAIRS]
# The mean gap that a precision may make in a token's figure, as a share of the figure's mean size.
MEAN_GAPS = {"fp32": 1e-3, "fp16": 0.02, "bf16": 0.1}


@pytest.fixture(scope="module")
def tokenizer(tmp_path_factory):
    return numbered_tokenizer(tmp_path_factory.mktemp("tokenizer"), SIZE)


def backend_on(device, bundle, precision="fp32", **settings):
    return Translator(bundle, device, precision, backend="torch", **settings).decoder


def token_figures(records):
    """Returns the best hypotheses' log-probabilities and measures, each laid end to end."""
    best = [record.best for record in records]
    figures = {name: np.concatenate([h.measures[name] for h in best]) for name in best[0].measures}
    return figures | {"log_prob": np.concatenate([h.log_probs for h in best])}


def assert_figures_near(records, expected_records, precision):
    figures = token_figures(records)
    expected = token_figures(expected_records)
    assert list(figures) == list(expected)
    for name in expected:
        gap = np.abs(figures[name] - expected[name]).mean()
        assert gap <= MEAN_GAPS[precision] * np.abs(expected[name]).mean(), name


def assert_decodes_as_the_cpu(bundle, sources, precision, **settings):
    """Rounding can lead a search elsewhere, so the CPU scores whatever the device has found."""
    cpu = backend_on("cpu", bundle, **settings)
    device = backend_on(DEVICE, bundle, precision, **settings)
    translated = device.translate(sources)
    targets = [record.best.ids for record in translated]
    rescored = cpu.score(sources, targets)
    assert_figures_near(translated, rescored, precision)
    assert_figures_near(device.score(sources, targets), rescored, precision)

    expected = cpu.translate(sources)
    if precision == "fp32":
        same = [ids == record.best.ids for ids, record in zip(targets, expected, strict=True)]
        assert np.mean(same) >= 0.9
    mean_log_prob = token_figures(rescored)["log_prob"].mean()
    best_mean_log_prob = token_figures(expected)["log_prob"].mean()
    assert mean_log_prob == pytest.approx(best_mean_log_prob, rel=0.1, abs=0.02)
    return translated, expected


@pytest.mark.parametrize("precision", MEAN_GAPS)
@pytest.mark.parametrize("seed", range(12))
def test_every_network(tokenizer, seed, precision):
    bundle = odd_bundle(tokenizer, seed)
    if precision == "fp16" and bundle.members[0].architecture.network == "t5":
        with pytest.raises(SpaError, match="bf16"):
            backend_on(DEVICE, bundle, precision)
    else:
        assert_decodes_as_the_cpu(bundle, SOURCES, precision)


@pytest.mark.parametrize("precision", MEAN_GAPS)
@pytest.mark.parametrize("estimator", ["sampled", "second_order"])
@pytest.mark.parametrize("student", STUDENTS)
def test_every_student(tokenizer, student, estimator, precision):
    bundle = odd_bundle(tokenizer, 0, student)
    assert_decodes_as_the_cpu(bundle, SOURCES, precision, estimator=estimator)


@pytest.mark.parametrize("precision", MEAN_GAPS)
def test_an_ensemble(tokenizer, precision):
    bundle = odd_bundle(tokenizer, 1, "categorical", members=3)
    translated, _ = assert_decodes_as_the_cpu(bundle, SOURCES, precision)
    assert token_figures(translated)["KU"].min() > 0


@pytest.mark.parametrize(
    ("seed", "precision"), [(0, "fp32"), (2, "fp32"), (1, "fp16"), (2, "bf16")]
)
def test_dropout_samples(tokenizer, seed, precision):
    bundle = odd_bundle(tokenizer, seed, "categorical")
    translated, expected = assert_decodes_as_the_cpu(bundle, SOURCES, precision, dropout_samples=3)
    assert all(len(record.dropout.texts) == 3 for record in translated)
    if precision == "fp32":
        pairs = zip(translated, expected, strict=True)
        assert np.mean([a.dropout.texts == b.dropout.texts for a, b in pairs]) >= 0.8


def test_a_long_search_outgrows_its_first_cache_and_drops_finished_sentences(tokenizer):
    sources = random_sentences(20, SIZE, longest=40)
    bundle = odd_bundle(tokenizer, 2)
    translated, _ = assert_decodes_as_the_cpu(bundle, sources, "fp32", max_len_a=2, max_len_b=1)
    lengths = [len(record.best.ids) for record in translated]
    assert min(lengths) < 16 and max(lengths) > 64


def test_the_unknown_token_can_be_banned(tokenizer):
    bundle = odd_bundle(tokenizer, 1)
    unknown = tokenizer.special.unknown
    bundle.members[0].weights["decoder.output_projection.bias"][unknown] = 5
    backend = backend_on(DEVICE, bundle)
    assert all(unknown in record.best.ids for record in backend.translate(SOURCES))
    banned = backend.translate(SOURCES, ban_unknown=True)
    assert not any(unknown in record.best.ids for record in banned)


def test_an_overflow_in_fp16_is_an_error(tokenizer):
    bundle = odd_bundle(tokenizer, 0)
    bundle.members[0].weights["decoder.layers.0.fc2.weight"] *= 1e6
    assert backend_on(DEVICE, bundle, "bf16").translate(SOURCES)
    backend = backend_on(DEVICE, bundle, "fp16")
    with pytest.raises(SpaError, match="overflows in fp16"):
        backend.translate(SOURCES)
    with pytest.raises(SpaError, match="overflows in fp16"):
        backend.score(SOURCES, SOURCES)


# Trained bundles, from raw text


def numbers(rows, *names):
    return np.array([[getattr(row, name) for name in names] for row in rows], float)


@pytest.mark.parametrize("precision", MEAN_GAPS)
@pytest.mark.parametrize("name", STORED_BUNDLES)
def test_a_stored_bundle_gives_the_cpus_rows(name, precision):
    if name == "v2/bundle" and precision == "fp16":
        pytest.skip("T5 is refused in fp16")
    cpu = Translator.load(FORMATS / name, "cpu", backend="torch")
    device = Translator.load(FORMATS / name, DEVICE, precision, backend="torch")
    sources = LINES[:40]
    expected = cpu.translate(sources)
    translations = [row.translation for row in expected]
    same = np.equal([row.translation for row in device.translate(sources)], translations)
    assert same.mean() >= (0.95 if precision == "fp32" else 0.6)

    figures = ("log_prob", "total_uncertainty", "knowledge_uncertainty", "ood_score", "quality")
    scored = device.score(sources, translations)
    expected_scored = cpu.score(sources, translations)
    for figure in figures:
        values = numbers(scored, figure)
        expected_values = numbers(expected_scored, figure)
        assert (np.isnan(values) == np.isnan(expected_values)).all(), figure
        gap = np.nansum(np.abs(values - expected_values))
        assert gap <= MEAN_GAPS[precision] * np.nansum(np.abs(expected_values)), figure


@pytest.mark.parametrize("recipe", ["combined", "leverage", "encoder"])
def test_calibration(recipe):
    foreign = [target for _, target in PAIRS[:10]]
    scores = []
    for device in ("cpu", DEVICE):
        translator = Translator.load(FORMATS / "v1" / "bundle", device, backend="torch")
        translator.calibrate(LINES, save=False, recipe=recipe)
        scores.append(numbers(translator.translate(LINES[:10] + foreign), "ood_score"))
    np.testing.assert_allclose(*scores, rtol=0.02, atol=0.05, equal_nan=False)


def test_a_quality_head(tmp_path):
    # Every second translation belongs to another source.
    translations = [PAIRS[index - index % 2][1] for index in range(len(PAIRS))]
    ratings = [100.0 - 50 * (index % 2) for index in range(len(PAIRS))]
    qualities = []
    for place, device in enumerate(("cpu", DEVICE)):
        folder = shutil.copytree(FORMATS / "v2" / "marian_bundle", tmp_path / str(place))
        translator = Translator.load(folder, device, backend="torch")
        translator.fit_quality(Labels(LINES, translations, ratings))
        qualities.append(numbers(translator.score(LINES[:20], translations[:20]), "quality"))
    assert np.ptp(qualities[0]) > 5
    np.testing.assert_allclose(*qualities, atol=0.5, equal_nan=False)


@pytest.mark.parametrize(
    "device", ["auto", "cpu"] if DEVICE == "cpu" else ["auto", "cuda", "cuda:0"]
)
def test_the_command_line(device, tmp_path):
    bundle = FORMATS / "v1" / "bundle"
    released = json.loads((FORMATS / "v1" / "rows.json").read_bytes())
    toy.write_lines(tmp_path / "in.txt", [row["source"] for row in released])
    files = ["-m", str(bundle), "-i", str(tmp_path / "in.txt"), "-o", str(tmp_path / "out.jsonl")]
    assert main(["translate", *files, "--device", device]) == 0
    rows = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    for row, expected in zip(rows, released, strict=True):
        assert row["translation"] == expected["translation"]
        assert row["log_prob"] == pytest.approx(expected["log_prob"], abs=1e-3)


# Training's own code, which fairseq's trainer calls


def gradients(checkpoint, device, dtype):
    """Returns the gradient of one batch's distillation loss, with all the weights end to end."""
    weights = {
        name: weight.to(device, dtype, copy=True).requires_grad_()
        for name, weight in checkpoint.weights.items()
    }
    live = Checkpoint(checkpoint.architecture, weights, special=checkpoint.special)
    network = live.network(torch.device(device), "live")
    targets = network.pad(SOURCES[::-1])
    states = network.force(network.encode(network.pad(SOURCES)), targets)
    output_weight, output_bias = network.output_layer()
    scale_head = None
    if checkpoint.has_scale:
        scale_head = (weights[f"{SCALE_HEAD}.weight"], weights[f"{SCALE_HEAD}.bias"])

    generator = torch.Generator().manual_seed(0)
    members = torch.randn(len(states), 3, SIZE, generator=generator).log_softmax(-1).to(device)
    top = members.topk(8)
    teachers = StoredTeachers(top.indices, top.values, (1 - top.values.exp().sum(-1)).log(), SIZE)
    tokens = targets[targets != checkpoint.special.pad]
    objective = Distillation(get_student(checkpoint.student), 0.1, 0.5, 1 / SIZE, 0.8)
    loss, _ = objective(Batch(states, tokens, output_weight, scale_head, teachers, output_bias))
    (loss / len(tokens)).backward()
    return torch.cat([weight.grad.flatten().float().cpu() for weight in weights.values()])


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("student", STUDENTS)
@pytest.mark.parametrize("seed", range(3))
def test_a_students_gradient(tokenizer, seed, student, precision):
    (checkpoint,) = odd_bundle(tokenizer, seed, student).members
    expected = gradients(checkpoint, "cpu", torch.float32)
    dtype = torch.float32 if precision == "fp32" else torch.bfloat16
    gap = (gradients(checkpoint, DEVICE, dtype) - expected).norm() / expected.norm()
    assert gap < (0.01 if precision == "fp32" else 0.2)


# The GPU itself


@only_on_a_gpu
def test_auto_chooses_the_gpu_and_int8_the_cpu():
    bundle = FORMATS / "v1" / "bundle"
    assert cuda.choose_device("auto") == cuda.choose_device("cuda") == torch.device("cuda", 0)
    assert Translator.load(bundle).decoder._device == torch.device("cuda", 0)
    assert Translator.load(bundle, precision="int8").translate(LINES[:1])[0].translation
    with pytest.raises(SpaError, match="int8 needs a CPU"):
        Translator.load(bundle, "cuda", "int8").translate(LINES[:1])
    with pytest.raises(SpaError, match="There is no cuda:99"):
        cuda.choose_device("cuda:99")


@only_on_a_gpu
@pytest.mark.parametrize("name", ["cuda", "cuda:0"])
def test_the_gpu_describes_itself_with_or_without_an_index(name):
    gpu = torch.device(name)
    gigabyte = torch.empty(1 << 30, dtype=torch.uint8, device=gpu)
    cuda.synchronize(gpu)
    assert cuda.gpu_name(gpu)
    total = torch.cuda.get_device_properties(gpu).total_memory
    assert 0 < cuda.free_memory(gpu) <= total - gigabyte.nbytes
    assert gigabyte.nbytes <= cuda.peak_memory(gpu) <= total


@pytest.fixture
def limit_memory():
    """Gives a function that lets torch claim only so many more bytes on the GPU."""

    def limit(more_bytes):
        gc.collect()
        torch.cuda.empty_cache()
        allowed = torch.cuda.memory_reserved() + more_bytes
        torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])

    yield limit
    torch.cuda.set_per_process_memory_fraction(1.0)


@pytest.fixture(scope="module")
def base_bundle(tokenizer):
    architecture = Architecture()
    checkpoint = Checkpoint(architecture, random_weights(architecture, tokenizer))
    return Bundle.assemble([checkpoint], tokenizer, max_len_a=0, max_len_b=20)


@only_on_a_gpu
def test_a_batch_that_really_runs_out_of_memory_is_halved(base_bundle, limit_memory, monkeypatch):
    sources = random_sentences(512, SIZE)
    expected = backend_on(DEVICE, base_bundle).translate(sources)
    batch_sizes = []
    search = torch_decoder.Decoder._search

    def watched_search(self, batch, options):
        batch_sizes.append(len(batch))
        return search(self, batch, options)

    monkeypatch.setattr(torch_decoder.Decoder, "_search", watched_search)
    backend = backend_on(DEVICE, base_bundle)
    limit_memory(400 << 20)  # The whole batch's cache takes 1.6 GB.
    records = backend.translate(sources)
    assert batch_sizes[:3] == [512, 256, 128]
    same = [a.best.ids == b.best.ids for a, b in zip(records, expected, strict=True)]
    assert np.mean(same) > 0.95


@only_on_a_gpu
def test_too_little_memory_for_a_sentence_or_for_the_model_is_explained(base_bundle, limit_memory):
    backend = backend_on(DEVICE, base_bundle, beam=1000)
    limit_memory(50 << 20)
    with pytest.raises(SpaError, match="GPU has too little memory for one sentence"):
        backend.translate(SOURCES[:2])
    ensemble = copy.copy(base_bundle)
    ensemble.members = base_bundle.members * 5
    with pytest.raises(SpaError, match="does not fit in the free memory"):
        backend_on(DEVICE, ensemble)
