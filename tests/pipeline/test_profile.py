"""The SLURM profile, and changes to it on the command line, through dry runs."""

import re
import shutil

import pytest

import toy
from pools import with_pool, write_pool
from spa_nmt.pipeline.plan.rules import GPU_RULES, TRAINING_RULES
from spa_nmt.pipeline.run.overrides import Overrides
from workspace import ROOT, Workspace

pytestmark = pytest.mark.driver

TOY_GPU_RULES = set(GPU_RULES) - {"self_translate", "fit_encoder", "score", "run_metricx"}
RULE_AND_RESOURCES = re.compile(r"rule (\w+):\n(?:    .*\n)*?    resources: (.*)")
THREADS = re.compile(r"threads: (\d+)")


@pytest.fixture
def resources(tmp_path):
    """Returns each rule's resources and threads, with `old` replaced by `new` in the profile."""
    config = toy.tiny_config(compare=["spa_laplace_refit"], tables=["quality", "acquisition"])
    space = Workspace(tmp_path, with_pool(config, by=["random"]))
    write_pool(tmp_path)
    profile = shutil.copytree(ROOT / "slurm", tmp_path / "slurm") / "config.yaml"
    original = profile.read_text()

    def planned(*options, old="", new=""):
        profile.write_text(original.replace(old, new, 1))
        output = space.run("-n", "--profile", "slurm", "--executor", "local", *options)
        by_rule = {}
        for block in RULE_AND_RESOURCES.finditer(output):
            rule, line = block.groups()
            by_rule[rule] = dict(re.findall(r"(\w+)=([^,]*)", line))
            by_rule[rule]["threads"] = THREADS.findall(block[0])
        return by_rule

    return planned


def test_one_override_changes_one_thing(resources):
    usual = resources()
    for rule in TOY_GPU_RULES:
        assert [usual[rule][key] for key in ("gpu", "nodes", "slurm_partition")] == [
            "1",
            "1",
            "gpu",
        ]
    changed = resources(
        *("--set-resources", "train:runtime=99", "train_refit:runtime=55"),
        *("--set-threads", "train_cycle=1", "--default-resources", "qos=long"),
        old="  train: ",
        new="  store: {runtime: 77}\n  train: ",
    )
    expected = {rule: values | {"qos": "long"} for rule, values in usual.items()}
    for rule in TRAINING_RULES:
        expected[rule]["runtime"] = "99"
    expected["train_refit"]["runtime"] = "55"  # a rule's own name counts for more than its alias
    expected["store"]["runtime"] = "77"
    expected["train_cycle"]["threads"] = []  # one thread is not shown
    assert changed == expected and usual["train_cycle"]["threads"]


@pytest.mark.parametrize(
    ("old", "new", "threads"),
    [("", "", "4"), ("# gpu: 4", "gpu: 4", "16"), ("    gpu: 1 ", "    gres: gpu:2 ", "8")],
)
def test_a_trainings_cores_follow_its_gpus(resources, old, new, threads):
    by_rule = resources("--cores=64", old=old, new=new)
    assert {by_rule[rule]["threads"][0] for rule in TRAINING_RULES} == {threads}
    assert not by_rule["decode"]["threads"]  # one thread is not shown


def test_gres_selects_the_cuda_engine_and_is_not_asked_for_twice(resources, tmp_path):
    by_rule = resources(old="    gpu: 1 ", new="    gres: gpu:a100:2 ")
    for rule in TOY_GPU_RULES:
        assert (by_rule[rule]["gres"], by_rule[rule]["gpu"]) == ("gpu:a100:2", "0")
    overrides = Overrides.of_profiles([str(tmp_path / "slurm")])
    assert overrides.device == "cuda"
    assert (overrides.gres_gpus("train_cycle"), overrides.gres_gpus("merge")) == (2, 0)


def test_two_local_rules_fit_in_the_drivers_job():
    rules = "".join(path.read_text() for path in (ROOT / "rules").glob("*.smk"))
    local_megabytes = re.findall(r"localrule: True\n +resources: mem_mb=(\d+)", rules)
    driver_script = (ROOT / "slurm" / "driver.sbatch").read_text()
    (driver_gigabytes,) = re.findall(r"--mem=(\d+)G", driver_script)
    assert 2 * max(map(int, local_megabytes)) + 2000 <= 1000 * int(driver_gigabytes)
