"""What the commands write, what they refuse to, and their limits."""

import csv
import json
import shutil
import subprocess
import sys

import pytest

import toy
from spa_nmt import Translator
from spa_nmt.cli.dispatch import engine_for

pytestmark = pytest.mark.engine


@pytest.fixture
def translate(spa, bundles, tmp_path):
    def run(lines, *options):
        toy.write_lines(tmp_path / "in", lines)
        return spa("translate", "-m", bundles / "pre", "-i", tmp_path / "in", *options)

    return run


def test_text_output_sums_up_the_warnings_with_their_lines(translate):
    _, output, messages = translate(
        ["the dog sees the cat.", *["the dog sees 10.25 cats."] * 12, "\u00ad\u200e"]
    )
    assert "number missing: lines 2, 3, 4, 5, 6, 7, 8, 9, 10, 11 and 2 more." in messages
    assert output.split("\n")[13:] == ["", ""]


@pytest.mark.parametrize(("name", "lines"), [("text", 6), ("tsv", 7)])
def test_a_blank_line_has_as_many_hypotheses_as_any(translate, name, lines):
    assert (
        translate(["the dog.", "", "the cat."], "--nbest", 2, "--format", name)[1].count("\n")
        == lines
    )


def test_invisible_characters_change_no_translation(translate):
    odd, clean = translate(["the far\u00admer \ufb01nds the dog.", "the farmer finds the dog."])[
        1
    ].splitlines()
    assert odd == clean


def test_a_test_set_in_xml_and_another_encoding(translate, spa, bundles, tmp_path):
    wrapped = [
        '<?xml version="1.0"?>',
        "<mteval><srcset><doc>",
        "<seg>the dog.</seg>",
        "</doc></srcset></mteval>",
    ]
    assert translate(wrapped)[1] == translate(["the dog."])[1]
    (tmp_path / "old").write_bytes("müde".encode("cp1252"))
    output = spa(
        "translate",
        "-m",
        bundles / "pre",
        "-i",
        tmp_path / "old",
        "--encoding",
        "cp1252",
        "--format",
        "jsonl",
    )[1]
    assert json.loads(output)["source"] == "müde"


def test_the_suffix_chooses_the_format_in_any_case_and_worst_gives_each_rows_place(
    translate, tmp_path
):
    sources = ["the dog, the cat.", "the old baker greets the child."]
    for name in ("x.csv", "x.json", "x.HTML"):
        assert translate(sources, "--worst", 2, "-o", tmp_path / name)[0] == 0
    rows = json.loads((tmp_path / "x.json").read_text())
    cells = list(csv.DictReader((tmp_path / "x.csv").read_text().splitlines()))
    assert [(row["source"], row["worst_rank"]) for row in rows] == [
        (c["source"], int(c["worst_rank"])) for c in cells
    ]
    assert [row["worst_rank"] for row in rows] == [1, 2] and {row["source"] for row in rows} == set(
        sources
    )
    assert (tmp_path / "x.HTML").read_text().startswith("<!doctype html>")


def test_rows_never_land_in_a_file_that_was_meant_for_strings(translate, tmp_path):
    (tmp_path / "strings.json").write_text('{"save": "Speichern"}')
    for name in ("de.json", "pt_BR.json", "strings.json"):
        status, _, messages = translate(["the dog."], "-o", tmp_path / name)
        assert status == 1 and "looks like a program's strings" in messages
    assert [path.read_text() for path in tmp_path.glob("*.json")] == ['{"save": "Speichern"}']


def test_a_budget_on_plain_lines_marks_its_share_and_keeps_the_order(translate):
    sources = [source for source, _ in toy.pairs(10, seed=2)]
    output = translate(sources, "--review-budget", "30%", "--format", "jsonl")[1]
    rows = [json.loads(line) for line in output.splitlines()]
    assert [row["source"] for row in rows] == sources
    assert [bool(row["findings"]) for row in rows if row["needs_review"]] == [True] * 3


def test_a_replaced_file_keeps_its_mode(translate, tmp_path):
    (tmp_path / "out").touch(0o640)
    assert translate(["the dog."], "-o", tmp_path / "out")[0] == 0
    assert (tmp_path / "out").stat().st_mode & 0o777 == 0o640 and (tmp_path / "out").read_text()


def test_no_input_is_written_over(translate, bundles, tmp_path):
    for name in ("bundle.json", "calibration.json", "source.dict"):
        assert "is part of a bundle" in translate(["the dog."], "-o", bundles / "pre" / name)[2]
    with (tmp_path / "in").open() as stdin:
        command = [
            sys.executable,
            "-m",
            "spa_nmt",
            "translate",
            "-m",
            bundles / "pre",
            "-o",
            tmp_path / "in",
        ]
        assert (
            "is also an input"
            in subprocess.run(command, stdin=stdin, capture_output=True, text=True).stderr
        )
    assert (tmp_path / "in").read_text() == "the dog.\n"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--beam 100000", "beam must be a whole number from 1 to 1,000"),
        ("--lenpen nan", "lenpen must be a number from -10 to 10"),
        ("--max-len-a inf", "max_len_a must be"),
        ("--max-len-b 999999999999", "max_len_b must be"),
        ("--dropout-samples 5000", "dropout_samples must be"),
        ("--dropout-samples 500 --beam 500", "at most 10,000"),
        ("--buffer 99999999999999999999", "--buffer must be"),
        ("--threads 100000", "--threads must be"),
        ("--device cuda:x", "Unknown device"),
        ("-o .", "is a folder"),
    ],
)
def test_a_value_past_its_limit_is_refused(translate, options, message):
    status, _, messages = translate(["the dog."], *options.split())
    assert status == 1 and message in messages


def test_rebuilding_a_bundle_keeps_the_users_calibration_and_files(export, bundles, tmp_path):
    bundle = shutil.copytree(bundles / "pre", tmp_path / "bundle")
    Translator.load(bundle).calibrate(source for source, _ in toy.pairs(60))
    (bundle / "notes.txt").write_text("mine")
    calibration = (bundle / "calibration.json").read_bytes()
    assert export(bundle, "pre", options=["--force"]) == 0 and Translator.load(bundle).calibration
    assert (
        export(bundle, "post", options=["--force"]) == 0 and not Translator.load(bundle).calibration
    )
    assert [path.read_bytes() for path in bundle.glob("calibration.*.json")] == [calibration]
    assert (bundle / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize(("symbol", "escape"), [("'s", False), ("&apos;s", True)])
def test_the_workflows_dictionaries_export_and_say_whether_to_escape(
    spa, plain, tmp_path, symbol, escape
):
    rest = (plain / "data-bin" / "dict.en.txt").read_text().split(" ", 1)[1]
    for side in ("source", "target"):
        (tmp_path / f"dict.{side}.txt").write_text(f"{symbol} {rest}")
    command = [
        "export",
        "--checkpoint",
        plain / "pre" / "checkpoint_last.pt",
        "--dictionaries",
        tmp_path,
        "--force",
    ]
    command += ["--source-lang", "en", "--target-lang", "de", "-o", tmp_path / "bundle"]
    assert "Warning" not in spa(*command)[2]
    assert (
        json.loads((tmp_path / "bundle" / "text.json").read_text())["settings"]["escape"] is escape
    )
    assert "spells quotes as" in spa(*command, "--no-escape" if escape else "--escape")[2]


@pytest.mark.parametrize(
    ("listed", "expected"), [("GPU 0: A100", "cuda"), ("No devices were found", "cpu")]
)
def test_without_torch_auto_asks_the_drivers_tool(tmp_path, monkeypatch, listed, expected):
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho {listed}\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert (engine_for("auto", "fp32"), engine_for("auto", "int8"), engine_for("cpu", "fp32")) == (
        expected,
        "cpu",
        "cpu",
    )
