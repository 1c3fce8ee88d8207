"""What a pool adds to a plan, to its estimate and to its preflight, and what is refused."""

from collections import Counter

import pytest

import toy
from pools import with_pool, write_pool
from spa_nmt.common.errors import SpaError
from spa_nmt.pipeline.config.basics import merged
from spa_nmt.pipeline.plan.targets import make_preflight_plan
from spa_nmt.pipeline.run.estimate import Estimator

pytestmark = pytest.mark.driver


@pytest.fixture(autouse=True)
def pool_files(tmp_path):
    write_pool(tmp_path)


def folders(planned, target="all"):
    return {job.name: job.rule for job in planned.jobs_for(target) if job.has_folder}


def test_a_pool_keeps_every_other_folder_and_without_one_nothing_is_added(plan):
    plain = plan(toy.tiny_config())
    assert "acquisition" not in plain.config
    with pytest.raises(SpaError, match=r"Add data\.pool"):
        plain.target("acquisition")
    pooled = plan(with_pool(toy.tiny_config()))
    assert folders(plain).keys() < folders(pooled).keys()
    assert {"tables/acquisition.tsv", "chosen/index.tsv"} <= {
        job.name for job in pooled.jobs_for("all")
    }


@pytest.mark.parametrize(
    ("change", "rules"),
    [
        ({"words": 50}, {"choose_sentences", "mix_bought", "train_further", "decode"}),
        ({"replay": 2}, {"mix_bought", "train_further", "decode"}),
        ({"lr": 1e-4}, {"train_further", "decode"}),
        ({"by": ["TU", "random"]}, set()),
    ],
)
def test_a_change_never_decodes_the_pool_again(plan, change, rules):
    before = folders(plan(with_pool(toy.tiny_config())))
    after = plan(with_pool(toy.tiny_config(), **change))
    new_jobs = [after.graph.jobs[name] for name in folders(after).keys() - before.keys()]
    assert {job.rule for job in new_jobs} == rules
    assert not [job for job in new_jobs if job.settings.get("set", "").startswith("pool/text")]


@pytest.mark.parametrize(("standards", "choices"), [(3, 15), (1, 3 + 4)])
def test_each_seed_trains_on_though_the_seeds_may_share_a_start(plan, standards, choices):
    config = merged(toy.tiny_config(seeds=3), {"systems": {"standard": {"seeds": standards}}})
    counts = Counter(folders(plan(with_pool(config)), "acquisition").values())
    assert (counts["train_standard"], counts["choose_sentences"]) == (standards, choices)
    assert counts["train_further"] == 3 * 6


def test_the_choosers_are_by_default_systems_that_are_trained_anyway(plan):
    config = toy.tiny_config(compare=["spa_categorical", "deep_ensemble", "spa_dirichlet"])
    options = plan(with_pool(config)).config["acquisition"]
    assert (options["student"], options["ensemble"]) == ("spa_dirichlet", "deep_ensemble")


def test_a_downloaded_model_chooses_without_training_text(plan, hub_config):
    config = hub_config("marian")
    del config["data"]["train"]
    planned = plan(with_pool(config, references=False))
    assert planned.config["acquisition"]["by"] == ["random", "TU", "ensemble_KU", "ood_score"]
    with pytest.raises(SpaError, match="student_KU needs a student with a KU, and so training"):
        plan(with_pool(config, references=False, by=["student_KU"]))
    with pytest.raises(SpaError, match=r"needs data\.train to mix them with"):
        plan(with_pool(config))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"student": "spa_categorical"}, "'spa_categorical' is not a student with a KU"),
        ({"ensemble": "snapshots"}, "is not an ensemble of two or more.*snapshot_ensemble"),
        ({"start": "deep_ensemble"}, "is not a standard or an adapted model"),
        ({"test": ["foreign"]}, "no set 'foreign' with references"),
        ({"by": ["KU"]}, "'KU' is not allowed"),
        ({"words": 0}, "acquisition.words"),
    ],
)
def test_a_wrong_setting_is_named(plan, options, message):
    with pytest.raises(SpaError, match=message):
        plan(with_pool(toy.tiny_config(), **options))


def test_a_section_without_a_pool_and_a_half_translated_pool_are_refused(plan):
    with pytest.raises(SpaError, match=r"Add data\.pool"):
        plan(toy.tiny_config(acquisition={"words": 10}))
    config = with_pool(toy.tiny_config())
    del config["data"]["pool"][0]["target"]
    with pytest.raises(SpaError, match="only some of its sources have references"):
        plan(config)


def test_the_estimate_follows_the_budget_and_the_pool(plan):
    def cost(config, label):
        planned = plan(config)
        jobs = planned.jobs_for("acquisition")
        return Estimator(planned).cost(next(job for job in jobs if job.label.startswith(label)))

    small, large = (with_pool(toy.tiny_config(), words=words) for words in (100, 300))
    assert cost(large, "bought").seconds == pytest.approx(3 * cost(small, "bought").seconds)
    whole, half = (with_pool(toy.tiny_config(), references=False) for _ in range(2))
    for part, lines in zip(half["data"]["pool"], (56, 40), strict=True):
        part["spread"] = lines
    assert cost(whole, "decode pool").disk == pytest.approx(2 * cost(half, "decode pool").disk)


@pytest.mark.parametrize("options", [{}, {"test": ["far"], "words": 5000}])
def test_the_preflight_tries_each_rule_on_full_batches(plan, options):
    config = with_pool(toy.tiny_config(seeds=3), **options)
    config["data"]["ood"]["far"] = {"source": "far.en", "target": "far.de"}
    real = plan(config)
    small = make_preflight_plan(real)
    assert set(folders(small).values()) == set(folders(real).values())
    mixes = [job for job in small.jobs_for("all") if job.rule == "mix_bought"]
    assert len(mixes) == 6
    assert {(job.settings["tokens"], job.settings["words"]) for job in mixes} == {(4 * 300, None)}
