"""What cannot be exported is refused by name, and what is exported stands alone."""

import os
import shutil

import numpy as np
import pytest
import torch
import transformers as hf
from safetensors.torch import load_file

import toy
from spa_nmt import Translator
from spa_nmt.cli.main import main

pytestmark = pytest.mark.deployed


@pytest.mark.parametrize(
    ("family", "languages", "message"),
    [
        ("marian", ("de", "en"), "does not translate de to en. It has: en to de."),
        ("marian_many", ("en", "ru"), "does not translate into 'ru'. It has: deu, fra, pob, por."),
        ("m2m", ("tlh", "de"), "does not translate from 'tlh'. It has: af, am,"),
        ("nllb", ("en", "de-cyrl"), "deu_Latn"),
        ("mbart", ("en", "zh-tw"), "zh_CN"),
        ("t5", ("en", "ru"), "lists no task for en to ru. It has: en to de."),
        ("madlad", ("en", "ru"), "It has: de, fr."),
    ],
)
def test_a_pair_that_the_model_lacks_is_refused_with_those_it_has(
    models, export_huggingface, tmp_path, capsys, family, languages, message
):
    assert export_huggingface(models / family, tmp_path / "bundle", languages=languages) == 1
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_given_prefix_takes_the_place_of_the_languages(models, export_huggingface, tmp_path):
    def log_prob(bundle):
        return Translator.load(bundle).score(["the dog"], ["die Hund"])[0].log_prob

    t5 = models / "t5"
    unlisted = ("en", "ru")
    assert (
        export_huggingface(t5, tmp_path / "a", "--prefix", "to German: ", languages=unlisted) == 0
    )
    assert export_huggingface(t5, tmp_path / "b", "--prefix", "") == 0
    assert log_prob(models / "t5.bundle") == log_prob(tmp_path / "a") != log_prob(tmp_path / "b")


@pytest.mark.parametrize(
    ("family", "changes", "message"),
    [
        ("t5", {"model_type": "umt5"}, "is a 'umt5' model, which spa-nmt cannot run. It runs Mar"),
        ("t5", {"quantization_config": {}}, "is a quantised 't5' model"),
        ("marian", {"activation_function": "mish"}, "activation is mish"),
        ("marian", {"encoder_layers": 3}, "lacks the weight encoder.layers.2"),
        ("madlad", {"pad_token_id": 2}, "has no usable pad_token_id"),
        (
            "mbart",
            {"file": "tokenizer_config.json", "tokenizer_class": "MBartTokenizer"},
            "puts its language tags last (MBartTokenizer)",
        ),
        (
            "nllb",
            {"file": "tokenizer_config.json", "legacy_behaviour": True},
            "puts its language tags last (NllbTokenizer)",
        ),
    ],
)
def test_other_architectures_are_refused_by_name(
    copy_of_model, export_huggingface, tmp_path, capsys, family, changes, message
):
    assert export_huggingface(copy_of_model(family, **changes), tmp_path / "bundle") == 1
    assert message in capsys.readouterr().err


def test_a_missing_setting_is_named(copy_of_model, export_huggingface, tmp_path, capsys):
    config = copy_of_model("t5") / "config.json"
    config.write_text(config.read_text().replace("d_kv", "other"))
    assert export_huggingface(config.parent, tmp_path / "bundle") == 1
    assert "The config.json of model lacks 'd_kv'" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("lost", "message"),
    [("pytorch_model.bin", "lacks its weights"), ("source.spm", "lacks 'source.spm'")],
)
def test_a_missing_file_is_named(
    copy_of_model, export_huggingface, tmp_path, capsys, lost, message
):
    folder = copy_of_model("marian")
    (folder / lost).unlink()
    assert export_huggingface(folder, tmp_path / "bundle") == 1
    assert message in capsys.readouterr().err


def test_no_code_runs_from_a_pickle_or_an_auto_map(copy_of_model, export_huggingface, tmp_path):
    trace = tmp_path / "made"

    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(trace),)

    folder = copy_of_model("t5", auto_map={"AutoModelForSeq2SeqLM": "custom.Model"})
    (folder / "custom.py").write_text(f"import os; os.mkdir({str(trace)!r})")
    weights = load_file(folder / "model.safetensors")
    torch.save({**weights, "extra": MakesAFolder()}, folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    assert export_huggingface(folder, tmp_path / "bundle") == 0
    assert not trace.exists()
    assert not list((tmp_path / "bundle").glob("*.py"))


def test_a_sharded_models_bundle_stands_alone_and_can_be_calibrated(
    copy_of_model, export_huggingface, tmp_path
):
    folder = copy_of_model("marian")
    hf.AutoModelForSeq2SeqLM.from_pretrained(folder).save_pretrained(folder, max_shard_size="50KB")
    (folder / "pytorch_model.bin").unlink(missing_ok=True)
    assert len(list(folder.glob("*.safetensors"))) > 1
    assert export_huggingface(folder, tmp_path / "bundle", "--max-len-a", 0) == 0
    shutil.rmtree(folder)

    toy.write_lines(tmp_path / "text", [source for source, _ in toy.pairs(80)])
    assert main(["calibrate", "-m", str(tmp_path / "bundle"), "-i", str(tmp_path / "text")]) == 0
    blank, row = Translator.load(tmp_path / "bundle").translate([" ", "the dog sees the cat."])
    assert blank.log_prob is None
    assert row.flagged is not None and np.isfinite(row.ood_score)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--huggingface x --source-lang en", "--huggingface needs --target-lang"),
        (
            "--huggingface x --source-lang en --target-lang de --no-escape",
            "--escape does not go with --huggingface",
        ),
        ("--bundle x", "--bundle needs --to"),
    ],
)
def test_options_that_do_not_fit_are_named(capsys, arguments, message):
    assert main(["export", *arguments.split(), "-o", "unwritten"]) == 1
    assert message in capsys.readouterr().err
