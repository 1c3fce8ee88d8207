"""What the plan does with several seeds: their noise, their pairing, and the baseline."""

import pytest

import toy
from spa_nmt.common.errors import SpaError
from spa_nmt.pipeline.plan.rules import TRAINING_RULES
from workspace import ROOT

pytestmark = pytest.mark.driver

RELEASED_FOLDERS = ROOT / "tests" / "formats" / "seeds_v1" / "folders.txt"


def config_with_choices():
    config = toy.tiny_config(seeds=3, compare=["standard", "spa_laplace", "spa_laplace_refit"])
    config["students"] |= {"epochs": 2, "average": [1, 2], "mu": [1e-4, 1e-3]}
    return config


def noise_seeds(plan, link):
    refs = [plan.graph.links[link.format(seed)] for seed in (1, 2, 3)]
    return [plan.graph.job_of(ref).settings["decoding"].get("noise_seed") for ref in refs]


def test_each_seed_has_its_own_noise_in_the_tables_and_in_its_bundle(plan):
    config = config_with_choices()
    config["decoding"]["noise_seed"] = 7
    planned = plan(config)
    for job in ("decode-test", "decode-valid", "calibrate", "bundle"):
        assert noise_seeds(planned, f"systems/spa_laplace/seed{{}}/{job}") == [7, 8, 9]
    assert noise_seeds(planned, "systems/standard/seed{}/decode-test") == [None] * 3


def test_only_later_seeds_decoding_has_other_folders_than_when_seeds_shared_their_noise(plan):
    released = set(RELEASED_FOLDERS.read_text().split())
    config = toy.with_released_defaults(config_with_choices())
    jobs = [job for job in plan(config).jobs_for("all") if job.has_folder]
    new_jobs = [job for job in jobs if job.name not in released and job.rule != "check_student"]
    assert {job.rule for job in jobs} >= {"select", "store", *TRAINING_RULES} - {"train_further"}
    assert {job.rule for job in new_jobs} == {"decode", "calibrate"}
    assert not [job.label for job in new_jobs if "seed 1" in job.label or "standard" in job.label]


@pytest.mark.parametrize("repeats", [False, True])
def test_an_ensemble_that_repeats_is_paired_only_with_its_students(plan, repeats):
    config = toy.tiny_config(
        seeds=2, compare=["standard", "spa_laplace_refit", "deep_ensemble", "distillation"]
    )
    config["systems"]["deep_ensemble"]["repeats"] = repeats
    lineages = plan(config).graph.jobs["tables/quality.tsv"].settings["lineages"]
    assert lineages["standard"] == lineages["spa_laplace_refit"]
    assert lineages["deep_ensemble"] == lineages["distillation"]
    assert (lineages["standard"] != lineages["deep_ensemble"]) == repeats


def test_the_baseline_reaches_each_paired_table_and_must_be_compared(plan):
    config = toy.tiny_config()
    config["evaluation"]["baseline"] = "snapshot_ensemble"
    jobs = plan(config).graph.jobs
    for table in ("quality", "detection", "overview"):
        assert jobs[f"tables/{table}.tsv"].settings["baseline"] == "snapshot_ensemble"
    config["evaluation"]["baseline"] = "s2d"
    with pytest.raises(SpaError, match="baseline: 's2d' is not in `compare`"):
        plan(config)


def test_a_system_with_fewer_seeds_limits_its_descendants_and_shares_its_jobs(plan):
    names = ["standard", "mc_dropout", "snapshot_ensemble", "spa_laplace", "spa_laplace_refit"]
    config = toy.tiny_config(seeds=3, compare=names)
    every_seed = plan(config)
    config["systems"] |= {"mc_dropout": {"seeds": 1}, "spa_laplace": {"seeds": 2}}
    config["systems"]["snapshot_ensemble"]["seeds"] = 9
    fewer = plan(config)
    runs = fewer.graph.jobs["tables/quality.tsv"].settings["systems"]
    assert [len(runs[name]) for name in names] == [3, 1, 3, 2, 2]
    assert set(fewer.graph.jobs) < set(every_seed.graph.jobs)
