"""Our decoder, dictionaries and checkpoints against fairseq's own."""

import argparse
import dataclasses
import math
import os
import subprocess
import sys
from collections import Counter, defaultdict

import pytest
import torch

from spa_nmt import SpaError, Translator
from spa_nmt.data.binarised import Binarised
from spa_nmt.models.architecture import Architecture
from spa_nmt.models.checkpoint import load_checkpoint
from spa_nmt.pipeline.config.defaults import with_defaults
from spa_nmt.students import get_student
from spa_nmt.text.dictionary import Dictionary
from spa_nmt.text.fairseq import load_tokenizer

pytestmark = pytest.mark.engine


def generate(plain, paths, options):
    """For each sentence, fairseq-generate's hypotheses: tokens, and their natural-log probabilities."""
    command = [
        sys.executable,
        "-m",
        "fairseq_cli.generate",
        "data-bin",
        "--path",
        ":".join(paths),
        *options.split(),
    ]
    variables = {**os.environ, "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1"}
    done = subprocess.run(
        [*command, "--cpu", "--num-workers", "0"],
        cwd=plain,
        env=variables,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    found = defaultdict(list)
    for kind, *cells in (line.split("\t") for line in done.stdout.splitlines()):
        if kind.startswith("H-"):
            tokens = cells[1].split()
        elif kind.startswith("P-"):
            found[int(kind[2:])].append(
                (tokens, [float(bits) * math.log(2) for bits in cells[0].split()])
            )
    return [found[number] for number in range(len(found))]


@pytest.mark.parametrize(
    ("bundle", "beam", "lenpen", "limit"),
    [
        ("pre", 4, 0.6, 40),
        ("post", 5, 1.0, 40),
        ("learned", 3, 0.6, 7),
        ("pre+post+learned", 4, 0.6, 40),
        ("student", 1, 1.0, 40),
    ],
)
def test_the_decoder_gives_fairseq_generates_tokens_and_scores(
    plain, bundles, student, bundle, beam, lenpen, limit
):
    paths = (
        ["student.pt"]
        if bundle == "student"
        else [f"{name}/checkpoint_last.pt" for name in bundle.split("+")]
    )
    theirs = generate(
        plain, paths, f"--beam {beam} --nbest {beam} --lenpen {lenpen} --max-len-b {limit}"
    )
    translator = Translator.load(
        bundles / bundle, beam=beam, lenpen=lenpen, max_len_a=0, max_len_b=limit
    )
    target = load_tokenizer(bundles / bundle).target
    records = list(translator.records((plain / "test.en").read_text().splitlines()))
    assert len({record.best.text for record in records}) > 3
    for record, expected in zip(records, theirs, strict=True):
        for hypothesis, (tokens, log_probs) in zip(record.hypotheses, expected, strict=True):
            assert target.pieces(hypothesis.ids) == tokens
            assert hypothesis.log_probs.tolist() == pytest.approx(log_probs, abs=1e-3)


def test_the_dictionary_and_ids_are_fairseq_preprocesss(plain, bundles):
    pieces = Counter(
        piece
        for language in ("en", "de")
        for piece in (plain / f"train.bpe.{language}").read_text().split()
    )
    assert (
        Dictionary.from_counts(pieces).dumps() == (plain / "data-bin" / "dict.en.txt").read_text()
    )
    side, theirs = (
        load_tokenizer(bundles / "pre").target,
        Binarised(plain / "data-bin" / "test.en-de.de"),
    )
    assert [side.encode(line) for line in (plain / "test.de").read_text().splitlines()] == [
        theirs[n] for n in range(25)
    ]


@pytest.mark.parametrize(
    ("name", "expected"), [("categorical", 60_915_712), ("laplace", 77_725_696)]
)
def test_the_base_model_has_the_papers_size(tmp_path, name, expected):
    from fairseq import tasks

    from spa_nmt.training.fairseq.models import build_model
    from spa_nmt.training.run import Run
    from spa_nmt.training.fairseq.setup import fairseq_config

    config = with_defaults({}, 4_500_000)
    for side in ("source", "target"):
        (tmp_path / f"dict.{side}.txt").write_text("".join(f"w{n} 1\n" for n in range(32764)))
    architecture = Architecture.from_config(config["model"])
    cfg = fairseq_config(
        Run(str(tmp_path), str(tmp_path), 1, config["training"], {}, {}), architecture
    )
    model = build_model(cfg, tasks.setup_task(cfg.task), get_student(name), None)
    assert sum(parameter.numel() for parameter in model.parameters()) == expected
    assert (
        sum(map(math.prod, architecture.shapes(32768, 32768, name == "laplace").values()))
        == expected
    )


@pytest.fixture
def state(plain):
    import fairseq  # noqa: F401  (its classes are in the pickle)

    return torch.load(plain / "post" / "checkpoint_last.pt", weights_only=False)


def test_old_args_checkpoints_and_omegaconf_ones_load_alike(plain, state, tmp_path):
    from fairseq.models.transformer import TransformerConfig
    from omegaconf import OmegaConf

    expected, flags = load_checkpoint(plain / "post" / "checkpoint_last.pt"), state["cfg"]["model"]
    old = {}
    for name, weight in state["model"].items():
        if name.startswith("encoder.layers"):
            name = name.replace("self_attn_layer_norm", "layer_norms.0").replace(
                "final_layer_norm", "layer_norms.1"
            )
        if ".q_proj." in name:
            weight = torch.cat(
                [state["model"][name.replace("q_proj", f"{part}_proj")] for part in "qkv"]
            )
        if not any(part in name for part in ("k_proj", "v_proj", "output_projection")):
            old[name.replace("q_proj.", "in_proj_")] = weight
    torch.save(
        {"args": flags, "model": old}, tmp_path / "old.pt", _use_new_zipfile_serialization=False
    )
    described = TransformerConfig.from_namespace(flags)
    nested = {field.name: getattr(described, field.name) for field in dataclasses.fields(described)}
    nested = {
        name: dataclasses.asdict(value) if dataclasses.is_dataclass(value) else value
        for name, value in nested.items()
    }
    torch.save(
        {"cfg": OmegaConf.create({"model": nested}), "model": state["model"]}, tmp_path / "hydra.pt"
    )
    for name in ("old.pt", "hydra.pt"):
        found = load_checkpoint(tmp_path / name)
        assert found.architecture == expected.architecture
        torch.testing.assert_close(found.weights, expected.weights)


@pytest.mark.parametrize(("name", "versions"), [("post", (1, 2)), ("pre", (3, 2)), ("pre", (1, 1))])
def test_the_layout_of_june_2018_decodes_as_fairseq_decodes_it(
    plain, export, tmp_path, name, versions
):
    import fairseq  # noqa: F401

    state, old = torch.load(plain / name / "checkpoint_last.pt", weights_only=False), {}
    for key, weight in state["model"].items():
        norms = (
            ("self_attn", "encoder_attn", "final")
            if key.startswith("decoder")
            else ("self_attn", "final")
        )
        for number, norm in enumerate(norms):
            key = key.replace(f"{norm}_layer_norm", f"layer_norms.{number}")
        old[key.replace("_float_tensor", "weights")] = weight
    for side, version in zip(("encoder", "decoder"), versions, strict=True):
        old = {
            key: weight
            for key, weight in old.items()
            if version == 3 or not key.startswith(f"{side}.layer_norm.")
        }
        old[f"{side}.version"] = torch.tensor([float(version)])
    torch.save({**state, "model": old}, tmp_path / "old.pt")
    assert export(tmp_path / "bundle", tmp_path / "old.pt") == 0
    theirs = generate(plain, [str(tmp_path / "old.pt")], "--beam 1 --max-len-b 12")
    rows = Translator.load(tmp_path / "bundle", beam=1, max_len_a=0, max_len_b=12).translate(
        (plain / "test.en").read_text().splitlines()
    )
    assert [row.tokens for row in rows] == [found[0][0] for found in theirs]
    assert [row.log_prob for row in rows] == pytest.approx(
        [sum(found[0][1]) for found in theirs], abs=5e-3
    )


@pytest.mark.parametrize(
    ("flag", "value"),
    [
        ("adaptive_softmax_cutoff", "10,20"),
        ("activation_fn", "tanh"),
        ("decoder_output_dim", 16),
        ("cross_self_attention", True),
    ],
)
def test_other_architectures_are_refused_by_name(state, tmp_path, flag, value):
    setattr(state["cfg"]["model"], flag, value)
    torch.save(state, tmp_path / "odd.pt")
    with pytest.raises(SpaError, match=f"--{flag.replace('_', '-')} {value}"):
        load_checkpoint(tmp_path / "odd.pt")


def test_wrong_files_are_named(plain, state, tmp_path):
    with pytest.raises(SpaError, match="dictionaries that it was trained with"):
        load_checkpoint(plain / "pre" / "checkpoint_last.pt", (16, 16))
    with pytest.raises(SpaError, match="codes is not a whole torch checkpoint"):
        load_checkpoint(plain / "codes")
    torch.save({"args": argparse.Namespace(arch="lstm"), "model": {}}, tmp_path / "lstm.pt")
    with pytest.raises(SpaError, match="--arch lstm"):
        load_checkpoint(tmp_path / "lstm.pt")


def test_loading_runs_no_code_from_the_checkpoint(state, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    torch.save({**state, "extra_state": MakesAFolder()}, tmp_path / "model.pt")
    assert load_checkpoint(tmp_path / "model.pt").weights and not (tmp_path / "made").exists()
