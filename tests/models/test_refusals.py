"""What cannot be exported is refused by name, and what is exported stands alone."""

import json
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
from spa_nmt.common.languages import best_match

pytestmark = [pytest.mark.deployed, pytest.mark.slow]


def changed(models, family, folder, file="config.json", **changes):
    shutil.copytree(models / family, folder)
    (folder / file).write_text(json.dumps(json.loads((folder / file).read_text()) | changes))
    return folder


@pytest.mark.parametrize(
    ("family", "languages", "message"),
    [
        ("marian", ("de", "en"), "does not translate de to en. It has: en to de."),
        ("marian_many", ("en", "ru"), "does not translate into 'ru'. It has: deu, fra."),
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
    assert message in capsys.readouterr().err and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        ("de", "deu_Latn"),
        ("zh", "zho_Hans"),
        ("zh-TW", "zho_Hant"),
        ("no", "nob_Latn"),
        ("ar", "arb_Arab"),
        ("ARB_latn", "arb_Latn"),
    ],
)
def test_a_language_code_finds_its_tag(wanted, expected):
    assert (
        best_match(wanted, "arb_Latn arb_Arab deu_Latn nno_Latn nob_Latn zho_Hant zho_Hans".split())
        == expected
    )


def test_a_given_prefix_takes_the_place_of_the_languages(models, export_huggingface, tmp_path):
    assert (
        export_huggingface(
            models / "t5", tmp_path / "same", "--prefix", "to German: ", languages=("en", "ru")
        )
        == 0
    )
    assert export_huggingface(models / "t5", tmp_path / "none", "--prefix", "") == 0
    usual, same, none = (
        Translator.load(path).score(["the dog"], ["die Hund"])[0].log_prob
        for path in (models / "t5.bundle", tmp_path / "same", tmp_path / "none")
    )
    assert usual == same != none


@pytest.mark.parametrize(
    ("family", "file", "changes", "message"),
    [
        ("t5", "config.json", {"model_type": "umt5"}, "is a 'umt5' model"),
        ("marian", "config.json", {"activation_function": "mish"}, "activation is mish"),
        ("marian", "config.json", {"encoder_layers": 3}, "lacks the weight encoder.layers.2"),
        (
            "mbart",
            "tokenizer_config.json",
            {"tokenizer_class": "MBartTokenizer"},
            "puts its language tags last",
        ),
    ],
)
def test_other_architectures_are_refused_by_name(
    models, export_huggingface, tmp_path, capsys, family, file, changes, message
):
    assert (
        export_huggingface(
            changed(models, family, tmp_path / "model", file, **changes), tmp_path / "bundle"
        )
        == 1
    )
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("lost", "message"), [("*.safetensors", "lacks its weights"), ("*.spm", "lacks 'source.spm'")]
)
def test_a_missing_file_is_named(models, export_huggingface, tmp_path, capsys, lost, message):
    folder = shutil.copytree(
        models / "marian", tmp_path / "model", ignore=shutil.ignore_patterns(lost)
    )
    assert (
        export_huggingface(folder, tmp_path / "bundle") == 1 and message in capsys.readouterr().err
    )


def test_no_code_runs_from_a_pickle_or_an_auto_map(models, export_huggingface, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    folder = changed(
        models, "t5", tmp_path / "model", auto_map={"AutoModelForSeq2SeqLM": "own.Model"}
    )
    (folder / "own.py").write_text(f"import os; os.mkdir({str(tmp_path / 'made')!r})")
    torch.save(
        {**load_file(folder / "model.safetensors"), "extra": MakesAFolder()},
        folder / "pytorch_model.bin",
    )
    (folder / "model.safetensors").unlink()
    assert export_huggingface(folder, tmp_path / "bundle") == 0 and not (tmp_path / "made").exists()
    assert not list((tmp_path / "bundle").glob("*.py"))


def test_a_sharded_models_bundle_stands_alone_and_can_be_calibrated(
    models, export_huggingface, tmp_path
):
    folder = shutil.copytree(
        models / "marian", tmp_path / "model", ignore=shutil.ignore_patterns("*.safetensors")
    )
    hf.AutoModelForSeq2SeqLM.from_pretrained(models / "marian").save_pretrained(
        folder, max_shard_size="50KB"
    )
    assert (
        len(list(folder.glob("*.safetensors"))) > 1
        and export_huggingface(folder, tmp_path / "bundle", "--max-len-a", 0) == 0
    )
    shutil.rmtree(folder)
    toy.write_lines(tmp_path / "text", [source for source, _ in toy.pairs(80)])
    assert main(["calibrate", "-m", str(tmp_path / "bundle"), "-i", str(tmp_path / "text")]) == 0
    blank, row = Translator.load(tmp_path / "bundle").translate([" ", "the dog sees the cat."])
    assert blank.log_prob is None and row.flagged is not None and np.isfinite(row.ood_score)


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
    assert (
        main(["export", *arguments.split(), "-o", "unwritten"]) == 1
        and message in capsys.readouterr().err
    )
