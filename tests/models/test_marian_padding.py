"""Marian has no <pad> class. transformers' converter adds one, with the logit 0.

Adding a constant to every real class's bias leaves Marian's distribution as it is, but gives that
invented class anything from none of the probability to nearly all of it.
"""

from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import toy
from spa_nmt import Translator
from spa_nmt.cli.main import main
from spa_nmt.models.architecture import OUTPUT_BIAS, SCALE_HEAD
from spa_nmt.models.bundle import Bundle

pytestmark = pytest.mark.deployed

SOURCES, TARGETS = (list(side) for side in zip(*toy.pairs(4, seed=3), strict=True))
SHIFT = -15.0


def figures(bundle, **options):
    """Returns the ids, the log-probabilities and every token measure, of a search and a scoring."""
    translator = Translator.load(bundle, max_len_a=0, max_len_b=8, **options)
    records = [*translator.records(SOURCES), *translator.scored_records(SOURCES, TARGETS)]
    hypotheses = [record.best for record in records]
    values = {
        name: np.concatenate([hypothesis.measures[name] for hypothesis in hypotheses])
        for name in hypotheses[0].measures
    }
    values["ids"] = np.concatenate([hypothesis.ids for hypothesis in hypotheses])
    values["log_probs"] = np.concatenate([hypothesis.log_probs for hypothesis in hypotheses])
    return values


def assert_same_figures(actual, expected):
    assert actual.keys() == expected.keys()
    for name, values in expected.items():
        np.testing.assert_allclose(actual[name], values, atol=1e-3, err_msg=name)


def as_converted(member, shift):
    """Returns a member with a constant on each real class, and the converter's 0 on <pad>."""
    bias = member.weights[OUTPUT_BIAS] + shift
    bias[member.special.pad] = 0
    return replace(member, weights={**member.weights, OUTPUT_BIAS: bias})


def save_unmasked(original, folder, shift, student="categorical", members=1):
    """Writes a bundle as a release without the mask did."""
    bundle = Bundle.load(original)
    member = replace(as_converted(bundle.members[0], shift), student=student)
    if student != "categorical":
        torch.manual_seed(0)
        size = bundle.tokenizer.sizes[1]
        member.weights[f"{SCALE_HEAD}.weight"] = 0.05 * torch.randn(size, 32)
        member.weights[f"{SCALE_HEAD}.bias"] = torch.full((size,), -1.0)
    other = replace(member, weights={name: 0.9 * x for name, x in member.weights.items()})
    Bundle.assemble([member, other][:members], bundle.tokenizer).save(folder)
    assert load_file(folder / "member1.safetensors")[OUTPUT_BIAS][member.special.pad] == 0
    return folder


@pytest.mark.parametrize("backend", ["torch", "native"])
def test_a_constant_on_a_models_biases_changes_no_figure(
    models, copy_of_model, export_huggingface, tmp_path, backend
):
    folder = copy_of_model("marian")
    weights = torch.load(folder / "pytorch_model.bin")
    weights["final_logits_bias"][0, :-1] += SHIFT
    torch.save(weights, folder / "pytorch_model.bin")
    assert export_huggingface(folder, tmp_path / "bundle") == 0
    expected = figures(models / "marian.bundle", backend=backend)
    assert_same_figures(figures(tmp_path / "bundle", backend=backend), expected)


@pytest.mark.parametrize(
    ("made_as", "options"),
    [
        ({}, {"backend": "torch"}),
        ({}, {"backend": "native"}),
        ({}, {"backend": "native", "precision": "int8"}),
        ({}, {"backend": "torch", "dropout_samples": 3}),
        ({"members": 2}, {"backend": "torch"}),
        ({"student": "laplace"}, {"backend": "torch"}),
        ({"student": "laplace"}, {"backend": "native"}),
        ({"student": "gaussian"}, {"backend": "torch", "estimator": "second_order"}),
        ({"student": "gaussian"}, {"backend": "native", "estimator": "second_order"}),
    ],
    ids=lambda settings: "-".join(map(str, settings.values())) or "plain",
)
def test_a_bundle_without_the_mask_gets_it_as_it_loads(models, tmp_path, made_as, options):
    original = models / "marian_many.bundle"
    unshifted = save_unmasked(original, tmp_path / "unshifted", 0, **made_as)
    shifted = save_unmasked(original, tmp_path / "shifted", SHIFT, **made_as)
    assert_same_figures(figures(shifted, **options), figures(unshifted, **options))


def test_sampled_logits_give_padding_nothing_without_the_kernels(models, tmp_path, monkeypatch):
    """This is the path that a GPU takes."""
    bundle = save_unmasked(models / "marian.bundle", tmp_path / "bundle", SHIFT, "laplace")
    expected = figures(bundle, backend="torch")
    monkeypatch.setenv("SPA_KERNELS", "0")
    assert_same_figures(figures(bundle, backend="torch"), expected)
    assert expected["KU"].min() > 0


def test_a_bundle_that_is_written_back_keeps_the_mask(models, export_huggingface, tmp_path):
    old = save_unmasked(models / "marian.bundle", tmp_path / "old", SHIFT)
    arguments = ["--bundle", old, "--to", "huggingface", "-o", tmp_path / "hf"]
    assert main(["export", *map(str, arguments)]) == 0
    bias = load_file(tmp_path / "hf" / "model.safetensors")["final_logits_bias"]
    assert bias.softmax(-1)[0, -1] == 0
    assert export_huggingface(tmp_path / "hf", tmp_path / "again") == 0
    assert_same_figures(figures(tmp_path / "again"), figures(models / "marian.bundle"))


@pytest.mark.parametrize("family", ["m2m", "mbart", "t5"])
def test_other_families_keep_their_padding_class(models, family):
    (member,) = Bundle.load(models / f"{family}.bundle").members
    assert member.absent_class is None
    assert member.with_absent_class_masked() is member
