"""The SLURM profile, and changes to it on the command line, through dry runs."""

import re
import shutil

import pytest

import toy
from spa_nmt.pipeline.plan.rules import GPU_RULES as EVERY_GPU_RULE
from spa_nmt.pipeline.run.overrides import Overrides
from workspace import ROOT, Workspace

pytestmark = pytest.mark.driver

GPU_RULES = set(EVERY_GPU_RULE) - {
    "self_translate",
    "fit_encoder",
    "score",
}  # those of the toy config


@pytest.fixture
def resources(tmp_path):
    space, profile = (
        Workspace(tmp_path, toy.tiny_config()),
        shutil.copytree(ROOT / "slurm", tmp_path / "slurm"),
    )

    def planned(*options, old="", new=""):
        (profile / "config.yaml").write_text(
            (ROOT / "slurm" / "config.yaml").read_text().replace(old, new, 1)
        )
        output = space.run("-n", "--profile", "slurm", "--executor", "local", *options)
        blocks = re.findall(r"rule (\w+):\n(?:    .*\n)*?    resources: (.*)", output)
        return {rule: dict(re.findall(r"(\w+)=([^,]*)", line)) for rule, line in blocks}

    return planned


def differences(before, after):
    return {
        (rule, key)
        for rule in before
        for key in {*before[rule], *after[rule]}
        if before[rule].get(key) != after[rule].get(key)
    }


def test_one_override_changes_one_thing(resources):
    usual = resources()
    assert all(
        (usual[rule]["gpu"], usual[rule]["nodes"], usual[rule]["slurm_partition"])
        == ("1", "1", "gpu")
        for rule in GPU_RULES
    )
    trains = {rule for rule in GPU_RULES if rule.startswith("train")}
    for options, rules in (
        ({"options": ("--set-resources", "train:runtime=99")}, trains),
        ({"old": "  train: ", "new": "  store: {runtime: 99}\n  train: "}, {"store"}),
    ):
        assert differences(usual, resources(*options.pop("options", ()), **options)) == {
            (rule, "runtime") for rule in rules
        }
    assert {key for _, key in differences(usual, resources("--default-resources", "qos=long"))} == {
        "qos"
    }


def test_gres_selects_the_cuda_engine_and_is_not_asked_for_twice(resources, tmp_path):
    found = resources(old="    gpu: 1 ", new="    gres: gpu:a100:2 ")
    assert all(
        (found[rule]["gres"], found[rule]["gpu"]) == ("gpu:a100:2", "0") for rule in GPU_RULES
    )
    overrides = Overrides.of_profiles([str(tmp_path / "slurm")])
    assert (overrides.device, overrides.gres_gpus("train_cycle"), overrides.gres_gpus("merge")) == (
        "cuda",
        2,
        0,
    )


def test_two_local_rules_fit_in_the_drivers_job():
    rules = "".join(path.read_text() for path in (ROOT / "rules").glob("*.smk"))
    local = [int(size) for size in re.findall(r"localrule: True\n +resources: mem_mb=(\d+)", rules)]
    assert local and 2 * max(local) + 2000 <= 1000 * int(
        re.search(r"--mem=(\d+)G", (ROOT / "slurm" / "driver.sbatch").read_text())[1]
    )
