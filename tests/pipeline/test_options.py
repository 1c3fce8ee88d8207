"""The less usual settings, together, through plain `snakemake`."""

import subprocess
from pathlib import Path

import pytest

import toy
from workspace import BIN, ROOT, bundle_of

pytestmark = [pytest.mark.driver, pytest.mark.slow]


def test_separate_vocabularies_bf16_averaging_and_several_in_domain_sets(workspace):
    config = toy.tiny_config(
        compare=["standard"], tables=["quality", "detection"], paper="wmt16_en_de"
    )
    config["text"] |= {"joint_bpe": False, "max_types": 40}
    config["model"] |= {"norm": "post"}
    config["training"] |= {
        "epochs": 2,
        "average": [1, 2],
        "precision": "bf16",
        "fairseq_args": "--adam-eps 1e-6",
    }
    config["evaluation"] |= {"match_lengths": True}
    config["data"]["test"]["unlabelled"] = {"source": "valid.en", "lines": [1, 30]}
    config["data"]["ood"] = {"shuffled": {"shuffle": "unlabelled"}}
    space = workspace(config)
    command = [
        BIN / "snakemake",
        "--snakefile",
        ROOT / "Snakefile",
        "--cores",
        "2",
        "--scheduler=greedy",
        "--configfile",
        "config.yaml",
    ]
    done = subprocess.run(
        command, cwd=space.folder, env=space.variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-3000:]
    processor = Path("/proc/cpuinfo").read_text()
    assert ("has no bf16 instructions" in done.stderr) == (
        "sse2" in processor and "avx512_bf16" not in processor
    )
    assert [row["test_set"] for row in space.table("quality")] == ["test"]
    lengths = {
        (row["in_domain"], row["ood"]): row["auroc"]
        for row in space.table("detection")
        if row["measure"] == "source_length"
    }
    assert lengths["unlabelled", "shuffled:matched"] == "50" and ("test", "shuffled") in lengths
    assert [trial["values"] for trial in space.read("selection/*/result.json")["tried"]] == [
        {"average": 1},
        {"average": 2},
    ]
    bundle = space.read("bundles/standard/seed1/bundle.json")["sha256"]
    assert (
        bundle["source.dict"] != bundle["target.dict"]
        and space.read("corpus/data-bin-*/result.json")["source_types"] == 40
    )
    assert "Beside the published figures" in (space.results / "report.html").read_text()


def test_fp16_skips_the_updates_that_overflow_and_still_learns(workspace):
    config = toy.tiny_config()
    config["training"] |= {
        "epochs": 4,
        "precision": "fp16",
        "fairseq_args": "--fp16-init-scale 65536",
    }
    space = workspace(config)
    space.run(space.target("spa_laplace/seed1/train"))
    for job in ("standard", "laplace"):
        curves = space.read(f"*/{job}-seed1-*/curves.json")
        assert 0 < len(curves["updates"]) < 23 * curves["epochs"]  # an epoch has 23 batches
        assert curves["validation"][-1][1] < 2  # guessing among the toy's types gives over 4


def test_patience_stops_early_keeps_the_best_epoch_and_tensorboard_sees_it(workspace):
    config = toy.tiny_config(compare=["standard"])
    config["training"] |= {"epochs": 60, "patience": 2, "warmup": 0}
    # Training soon makes the loss on the opposite direction worse.
    config["data"]["valid"] = {"source": "valid.de", "target": "valid.en"}
    space = workspace(config)
    output = space.run(bundle_of("standard"))
    curves = space.read("models/standard-*/curves.json")
    losses = [loss for _, loss in curves["validation"]]
    assert len(losses) == curves["kept_epoch"] + 2 < 60 and losses[-3] == min(losses)
    assert f"epoch 2/60, validation loss {losses[1]:.3f}" in output
    kept_loss = space.mean_loss("results/toy/bundles/standard/seed1", "valid.de", "valid.en")
    assert kept_loss == pytest.approx(min(losses), abs=2e-3)
    (events,) = space.results.glob("tensorboard/standard-seed1-*/events.out.tfevents.*")
    assert [events.read_bytes().count(tag) for tag in (b"valid/loss", b"train/loss")] == [
        len(losses),
        len(curves["updates"]),
    ]

    # A rebuilt bundle keeps the user's calibration.
    bundle = space.results / "bundles" / "standard" / "seed1"
    space.command("calibrate", "-m", bundle, "-i", "train.en", "--false-alarm-rate", 0.2)
    space.run("--force", bundle_of("standard"))
    assert space.read("bundles/standard/seed1/calibration.json")["false_alarm_rate"] == 0.2


def test_a_corpus_in_the_wrong_encoding_stops_the_run_until_it_is_named(workspace):
    config = toy.tiny_config()
    config["data"]["train"] = {"csv": "train.csv"}
    config["text"]["max_words"] = 8
    space = workspace(config)
    (space.folder / "train.csv").write_text(
        "".join(
            f"{target};{source}\n" for source, target in [("English", "German"), *toy.pairs(200)]
        ),
        "cp1252",
    )
    output = space.run("prepare", succeeds=False)
    assert "name the source's `encoding`" in output and "`text.max_dropped: " in output
    config["data"]["train"]["encoding"] = "cp1252"
    space.configure(config)
    assert "WARNING: the filter too_long dropped" in space.run("prepare")
    assert (space.results / "data" / "train-text" / "source.txt").read_text().splitlines() == [
        source for source, _ in toy.pairs(200)
    ]
