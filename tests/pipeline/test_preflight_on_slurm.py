"""`spa run preflight` on a real SLURM, which has no network, for a new and a pretrained model."""

import csv
import json
import re

import pytest

import toy
from cluster import wait_for
from spa_nmt.pipeline.plan.rules import GPU_RULES, TRAINING_RULES
from workspace import markdown_rows

pytestmark = [pytest.mark.driver, pytest.mark.slow]

ON_CPU = {"device": "cpu"}  # the cluster's GPUs are pretend ones


def usage_by_rule(summary):
    """Returns the first table of a preflight's summary."""
    _, table, *_ = summary.split("\n\n")
    header, *rows = markdown_rows(table)
    return {row[0]: dict(zip(header, row, strict=True)) for row in rows}


def table_rows(path):
    with path.open() as stream:
        return list(csv.DictReader(stream, delimiter="\t"))


def test_a_new_model_from_a_batch_job(workspace, cluster):
    config = toy.tiny_config(compare=["spa_laplace"], tables=["quality", "datasets"], engine=ON_CPU)
    config["systems"]["snapshot_ensemble"] = {"members": 1}
    space = workspace(config)
    space.use_slurm_profile()
    space.command("fetch", "--profile", "slurm")
    options = ["preflight", "--set-resources", "store:mem_mb=5000"]
    driver = cluster.submit("slurm/driver.sbatch", *options, cwd=space.folder)
    wait_for(lambda: driver not in cluster.queue(), 900, 1)
    log = (space.folder / f"driver-{driver}.log").read_text()
    assert "JobState=COMPLETED" in cluster.describe(driver), log[-5000:]

    rules_with_gpus = set()
    for job in cluster.describe().splitlines():
        if "Partition=gpu" in job:
            assert re.search(r"TresPerJob=gres.gpu:1\b", job)
            rules_with_gpus.add(re.search(r"Comment=rule_(\w+)_wildcards", job)[1])
    results = space.folder / "results" / "toy+preflight"
    summary = (results / "preflight.md").read_text()
    usage = usage_by_rule(summary)
    assert summary in log and set(usage) == {*space.unfinished(), "bundle", "tables"} | {
        "write_report",
        "write_hypotheses",
    }
    assert rules_with_gpus == set(usage) & set(GPU_RULES)
    for rule in rules_with_gpus:
        assert usage[rule]["Device"].endswith("1 thread(s)")
        assert 100 < float(usage[rule]["Peak memory"].removesuffix(" MB")) < 1000
    for rule in rules_with_gpus - {"calibrate"}:
        assert int(usage[rule]["Tokens a second"].replace(",", "")) > 0
    assert usage["store"]["Asked for"] == "5 GB"

    # It had the real model's size, though it read a little text: 320 types of 32 values each.
    sizes = {
        row["dataset"]: row["sentences"] for row in table_rows(results / "tables/datasets.tsv")
    }
    assert (sizes["valid"], sizes["test"]) == ("50", "20") and int(sizes["train"]) < 300
    (quality,) = table_rows(results / "tables" / "quality.tsv")
    assert int(quality["params"]) > 21_000 + 2 * 320 * 32

    assert not space.results.exists() and not list(results.rglob("*.pt"))
    assert "the speeds that the preflight measured" in space.command("plan", "--profile", "slurm")


def test_a_hugging_face_model_beside_real_results(workspace, hub_config, cluster):
    config = hub_config("t5", compare=["spa_head"], tables=["agreement"], engine=ON_CPU)
    config["systems"]["snapshot_ensemble"] = {"members": 1}
    config["decoding"] = {"beam": 1, "max_len_a": 0.5}
    labels = {"labels": "rated.tsv", "columns": ["source", "mt", "rating"], "acceptable": 30}
    config["data"] |= {"ood": {}, "rated": {"rated": labels}}
    space = workspace(config)
    toy.write_judged(space.folder / "rated.tsv", 200, 1)
    space.use_slurm_profile()
    space.run("prepare")

    def real_files():
        return {path: path.lstat().st_mtime_ns for path in space.results.rglob("*")}

    before = real_files()
    space.variables = cluster.variables
    output = space.command("run", "preflight", "--profile", "slurm")
    assert "The preflight passed." in output and real_files() == before
    results = space.folder / "results" / "toy+preflight"
    usage = usage_by_rule((results / "preflight.md").read_text())
    assert {"import_model", "fit_encoder", "score"} <= set(usage)
    speeds = json.loads((results / "speeds.json").read_text())["rules"]
    trained = set(speeds) & set(TRAINING_RULES)
    assert trained == {"train_cycle", "train_refit"}
    assert all(speeds[rule]["operations_per_second"] > 0 for rule in trained)
    assert "spa_head" in {row["system"] for row in table_rows(results / "tables/agreement.tsv")}
    assert space.pending("preflight")["train_cycle"] == 1  # the next one measures afresh


def test_adapters_on_a_language_model(llm_workspace, adapter_config, cluster):
    config = adapter_config("qwen", compare=["spa_laplace"], tables=["ranking"], engine=ON_CPU)
    config["systems"]["snapshot_ensemble"] = {"members": 1}
    config["data"]["ood"] = {}
    space = llm_workspace(config)
    space.use_slurm_profile()
    space.variables = cluster.variables
    output = space.command("run", "preflight", "--profile", "slurm")
    assert "The preflight passed." in output and "A snapshot is an adapter of" in output
    results = space.folder / "results" / "toy+preflight"
    speeds = json.loads((results / "speeds.json").read_text())["rules"]
    for rule in ("train_standard", "train_cycle", "store", "train_student", "decode"):
        assert speeds[rule]["operations_per_second"] > 0
    assert not list(results.rglob("model.safetensors"))

    assert "the speeds that the preflight measured" in space.command("plan", "--profile", "slurm")
    config["training"]["recompute"] = True
    space.configure(config)
    assert "The hours are a guess" in space.command("plan", "--profile", "slurm")
