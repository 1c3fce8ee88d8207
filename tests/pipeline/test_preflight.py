"""What a preflight plans, and what its summary and `spa plan` make of its measurements.

test_preflight_on_slurm.py runs two for real.
"""

import re

import pytest

import toy
from pools import with_pool, write_pool
from spa_nmt.common.errors import SpaError
from spa_nmt.pipeline.config.basics import merged
from spa_nmt.pipeline.plan.rules import TRAINING_RULES, rule_group
from spa_nmt.pipeline.plan.targets import make_preflight_plan
from spa_nmt.pipeline.plan.usage import Usage
from spa_nmt.pipeline.run.commands import profile_overrides, show_plan
from spa_nmt.pipeline.run.estimate import Estimator
from spa_nmt.pipeline.run.preflight import Allowance, finish_preflight
from spa_nmt.pipeline.run.speeds import load_speeds
from workspace import ROOT, markdown_rows

pytestmark = pytest.mark.driver

GIGABYTE = 10**9
PRESETS = ["wmt16_en_de", "wmt20_en_ru", "wmt13_de_en", "multi30k", "multi30k_pool", "t5_news"]


def jobs_of(plan, *rules):
    return [job for job in plan.jobs_for("all") if job.rule in rules]


def show(plan, *targets):
    show_plan(plan, targets, profile_overrides(None), gpu_count=None)


def rules_of(plan):
    return {job.rule for job in plan.jobs_for("all")}


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_keeps_every_kind_of_job_and_what_decides_its_memory(plan, preset):
    real = plan((ROOT / "presets" / f"{preset}.yaml").read_text())
    small = make_preflight_plan(real)

    def memory_settings(planned):
        training = {
            str([job.rule, job.settings["optimiser"], job.settings.get("architecture")])
            for job in jobs_of(planned, *TRAINING_RULES)
        }
        bundles = {
            (job.settings["about"]["system"], len(job.settings["checkpoints"]))
            for job in jobs_of(planned, "bundle")
        }
        return training, bundles, planned.config["decoding"]

    assert rules_of(small) == rules_of(real)
    assert memory_settings(small) == memory_settings(real)
    assert len(jobs_of(small, "train_standard")) <= 3  # two members, and S2D
    assert real.root not in (small.root, *small.root.parents)


def test_every_kind_of_training_goes_on_past_the_end_of_an_epoch(plan, tmp_path):
    compare = ["standard", "s2d", "distillation", "spa_laplace_refit", "spa_head"]
    config = with_pool(toy.tiny_config(compare=compare), epochs=1)
    write_pool(tmp_path)
    config["training"] |= {"epochs": 1, "average": 1}
    jobs = jobs_of(make_preflight_plan(plan(config)), *TRAINING_RULES)
    assert {job.rule for job in jobs} == set(TRAINING_RULES)
    assert {job.settings["schedule"]["epochs"] for job in jobs} == {2}


def test_choices_are_still_made_but_among_two_values(plan):
    students = {"mu": [1e-6, 1e-5, 1e-4], "epochs": 9, "average": [3, 5]}
    real = plan(toy.tiny_config(compare=["spa_laplace"], students=students))
    (choice,) = jobs_of(make_preflight_plan(real), "select")
    tried = [candidate["values"] for candidate in choice.settings["candidates"]]
    assert [(values["mu"], values["average"]) for values in tried] == [
        (1e-6, 1),
        (1e-6, 2),
        (1e-5, 1),
        (1e-5, 2),
    ]


def test_a_preflight_cannot_be_asked_for_beside_a_real_target(plan):
    with pytest.raises(SpaError, match="A preflight runs by itself"):
        show(plan(toy.tiny_config()), "preflight", "quality")


def finish_with(real, usage_of_rule, allowance):
    """Ends a preflight in which each rule's jobs used what is given, and the others nothing."""
    small = make_preflight_plan(real)
    for job in small.jobs_for("all"):
        usage_of_rule.get(rule_group(job.rule), Usage()).save(small.root, job)
    finish_preflight(small, real, dict.fromkeys(rules_of(small), allowance))


def test_the_plan_follows_the_measured_speed_until_the_model_or_the_batch_changes(plan, capsys):
    config = toy.tiny_config(compare=["standard"], engine={"device": "cuda"})
    config["data"]["tokens"] = 9_000_000
    usage = Usage("A GPU", 40, 36, GIGABYTE, 3 * GIGABYTE, tokens=6000, token_seconds=6)
    other = Usage(device_seconds=3600)  # of a core, so it is no part of the GPU-hours
    real = plan(config)
    finish_with(real, {"train_standard": usage, "merge": other}, Allowance(8 * GIGABYTE, 30, 1))

    rows = markdown_rows(capsys.readouterr().out)
    assert ["train_standard", "A GPU", "1", "1 GB", "8 GB", "3 GB", "40.0", "1,000"] in rows
    (training,) = jobs_of(real, "train_standard")
    expected_seconds = 30 + 8 * 9_000_000 / 1000  # its start, and 8 epochs at 1,000 tokens a second
    assert Estimator(real, load_speeds(real)).cost(training).seconds == pytest.approx(
        expected_seconds
    )

    longer = plan(merged(config, {"training": {"epochs": 16}}))
    show(longer, "all")
    output = capsys.readouterr().out
    assert markdown_rows(output)[-1][-1] == "40.01" and "the preflight measured" in output
    for changes in ({"training": {"batch_tokens": 600}}, {"model": {"dim": 64}}):
        show(plan(merged(config, changes)), "all")
        assert "the last preflight had another model" in capsys.readouterr().out


def test_a_job_that_would_outgrow_its_memory_or_its_time_is_warned_of(plan, capsys):
    config = toy.tiny_config(compare=["spa_laplace"])
    config["data"]["tokens"] = 6_000_000
    slow = Usage(device_seconds=10, tokens=1000, token_seconds=10)
    usage_of_rule = {"store": slow, "train_cycle": slow, "bundle": Usage(peak_bytes=3 * GIGABYTE)}
    finish_with(plan(config), usage_of_rule, Allowance(2 * GIGABYTE, minutes=120, devices=4))
    assert sorted(re.findall("Warning: (.*)", capsys.readouterr().out)) == [
        "a real job of store should take about 250 minutes, and it asks for 120. "
        "On a cluster, raise its `runtime`.",
        "bundle took 3 GB and asks for 2 GB. Raise its `mem_mb`.",
    ]
