"""A small random Hugging Face model through cycling, the store, a student, its refit and the tables."""

import json
import os
import signal
import subprocess

import pytest
from safetensors.numpy import load_file

import toy
from cluster import wait_for
from workspace import ROOT, Workspace

pytestmark = [pytest.mark.driver, pytest.mark.slow]

PYTHON = ROOT / ".venv-translate" / "bin" / "python"  # which has transformers


def experiment(folder, family, **changes):
    subprocess.run(
        [PYTHON, ROOT / "tests" / "random_models.py", folder / "model", family], check=True
    )
    config = {
        key: value for key, value in toy.tiny_config().items() if key not in ("text", "model")
    }
    config |= {
        "pretrained": {"huggingface": "model"},
        "training": {"batch_tokens": 500, "save_minutes": 0},
    }
    config["systems"] = {"snapshot_ensemble": {"members": 2, "cycle_epochs": 3, "max_lr": 0.03}}
    return Workspace(folder, config | changes)


def test_t5_through_all_of_spa_with_a_kill(tmp_path):
    space = experiment(
        tmp_path, "t5", compare=["standard", "spa_laplace_refit"], tables=["quality", "detection"]
    )
    driver = space.start("run", "--cores=1", start_new_session=True, stdout=subprocess.DEVNULL)
    wait_for(
        lambda: list(space.results.glob("models/cycle1-*/state.pt")) or driver.poll() is not None,
        400,
        0.01,
    )
    os.killpg(driver.pid, signal.SIGKILL)
    driver.wait()
    output = space.run()
    assert (
        "resuming after update" in output
        and "BLEU worse" not in output
        and list(space.results.glob("stores/*/*.h5"))
    )
    losses = [
        space.read(f"models/{job}-*/result.json")["valid_nll"]
        for job in ("cycle1", "cycle2", "laplace")
    ]
    assert losses[1] < losses[0] and losses[2] < 2  # guessing gives over 4
    found = {(row["system"], row["measure"]) for row in space.table("detection")}
    assert {("standard", "TU"), ("standard", "ood_score"), ("spa_laplace_refit", "KU")} <= found
    about = space.read("bundles/spa_laplace_refit/seed1/bundle.json")["about"]
    assert (
        about["model"]["name"] == "model"
        and about["validation_bleu"]["own"] > about["validation_bleu"]["start"]
    )
    arguments = (
        "translate",
        "-m",
        "results/toy/bundles/spa_laplace_refit/seed1",
        "-i",
        "test.en",
        "--format",
        "jsonl",
    )
    assert json.loads(space.command(*arguments).splitlines()[0])["knowledge_uncertainty"] > 0
    (tmp_path / "model" / "config.json").write_text(
        (tmp_path / "model" / "config.json").read_text() + "\n"
    )
    assert space.trainings() == 4


def test_a_student_that_is_worse_than_its_start_is_reported(tmp_path):
    """Its start is a first student, written back for transformers. Marian's padding has the last id."""
    space = experiment(tmp_path, "marian_many", compare=["spa_categorical"], tables=["quality"])
    space.config["systems"]["snapshot_ensemble"] |= {
        "members": 1,
        "cycle_epochs": 15,
        "max_lr": 0.008,
    }
    space.configure(space.config)
    bundle = "results/toy/bundles/spa_categorical/seed1"
    space.run(f"{bundle}/bundle.json")
    scored = space.command(
        "score", "-m", bundle, "--source", "valid.en", "--translation", "valid.de"
    ).splitlines()
    rows = [json.loads(line) for line in scored if line.startswith("{")]
    loss = -sum(row["log_prob"] for row in rows) / sum(len(row["tokens"]) + 1 for row in rows)
    assert loss == pytest.approx(
        space.read("models/categorical-*/result.json")["valid_nll"], abs=1e-3
    )
    space.command("export", "--bundle", bundle, "--to", "huggingface", "-o", "tuned")
    space.config["systems"]["snapshot_ensemble"] |= {"cycle_epochs": 1, "max_lr": 0.5}
    space.configure(space.config | {"pretrained": {"huggingface": "tuned"}})
    warning = "Warning: spa_categorical, seed 1 is"
    assert (
        warning in space.run().split("BLEU on test")[-1]
        and warning in (space.results / "report.html").read_text()
    )


def test_a_head_from_source_text_alone_leaves_the_model_as_it_is(tmp_path):
    space = experiment(tmp_path, "t5", compare=["standard", "spa_head"], tables=["detection"])
    for source in (
        space.config["data"]["train"],
        space.config["data"]["valid"],
        space.config["data"]["test"]["test"],
    ):
        del source["target"]
    space.config["systems"] = {
        "snapshot_ensemble": {"members": 2, "max_lr": 0.03, "epoch_share": 0.25},
        "spa_head": {"epoch_share": 0.1},
    }
    space.config["training"]["precision"] = "bf16"
    space.configure(space.config | {"decoding": {"beam": 1, "max_len_a": 0.5}})
    driver = space.start("run", "--cores=1", start_new_session=True, stdout=subprocess.DEVNULL)
    wait_for(
        lambda: list(space.results.glob("models/cycle1-*/state.pt")) or driver.poll() is not None,
        400,
        0.01,
    )
    os.killpg(driver.pid, signal.SIGKILL)
    driver.wait()
    space.run()
    cycles = [
        len(space.read(f"models/{job}-*/curves.json")["updates"])
        for job in ("cycle1", "cycle2", "head")
    ]
    assert cycles[0] == cycles[1] > 1.7 * cycles[2]
    start, own = (
        load_file(space.results / f"bundles/{name}/seed1/member1.safetensors")
        for name in space.config["compare"]
    )
    assert (
        all((own[name] == weight).all() for name, weight in start.items())
        and own["decoder.scale_head.weight"].any()
    )
    texts = [
        (space.results / f"hypotheses/{name}/seed1/test.txt").read_text()
        for name in space.config["compare"]
    ]
    found = {(row["system"], row["measure"]): row for row in space.table("detection")}
    assert texts[0] == texts[1] and float(found["spa_head", "KU"]["in_domain_mean"]) > 0
    assert found["spa_head", "ood_score"]["auroc"] == found["standard", "ood_score"]["auroc"]
    assert float(found["standard", "ood_score"]["auroc"]) > 90
