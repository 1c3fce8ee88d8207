"""What data.filter adds to a plan, and what it refuses."""

import shutil

import pytest

import toy
from spa_nmt.common.errors import SpaError
from spa_nmt.pipeline.plan.targets import make_preflight_plan
from spa_nmt.pipeline.run import launch
from spa_nmt.pipeline.run.engine import engine_of
from spa_nmt.pipeline.run.estimate import Estimator
from spa_nmt.pipeline.run.overview import plan_overview
from spa_nmt.review.encoder import sentences
from spa_nmt.review.head import SHIPPED, Head

pytestmark = pytest.mark.driver


def filtering(options, **data):
    config = toy.tiny_config(compare=["standard"], tables=["quality"])
    config["data"] |= {"filter": options, **data}
    return config


def rules_of_new_jobs(before, after):
    jobs = after.jobs_for("prepare")
    return [job.rule for job in jobs if job.name not in before.graph.jobs]


def test_another_limit_reviews_nothing_again(plan):
    unfiltered = plan(filtering(None, shards=2))
    first = plan(filtering({"keep": 0.8, "first_pass": True}, shards=2))
    filters_own = ["fit_first_pass", "review_pairs", "review_pairs", "cut_corpus"]
    assert rules_of_new_jobs(unfiltered, first)[:5] == [*filters_own, "tokenise"]
    for limit in ({"keep": 0.9}, {"max_risk": 0.8}):
        other = plan(filtering({**limit, "first_pass": True}, shards=2))
        assert rules_of_new_jobs(first, other)[:2] == ["cut_corpus", "tokenise"]
    with pytest.raises(SpaError, match=r"needs data\.filter"):
        unfiltered.target("filter")


def test_a_head_is_known_by_its_content(plan, tmp_path):
    shipped = plan(filtering({"keep": 0.8}))
    shutil.copy(SHIPPED, tmp_path / "own")
    assert not rules_of_new_jobs(shipped, plan(filtering({"keep": 0.8, "head": "own"})))
    head = Head.load(SHIPPED)
    head.comparison["pair_output.bias"] += 1
    head.save(tmp_path / "own")
    changed = plan(filtering({"keep": 0.8, "head": "own"}))
    assert rules_of_new_jobs(shipped, changed)[0] == "review_pairs"


@pytest.mark.parametrize(
    ("options", "changes", "message"),
    [
        ({}, {}, "either `keep` or `max_risk`"),
        ({"keep": 0.8, "max_risk": 0.5}, {}, "either `keep` or `max_risk`"),
        ({"keep": 80}, {}, "data.filter.keep: 80.0 is greater than the maximum of 1"),
        ({"keep": 0}, {}, "data.filter.keep"),
        ({"max_risks": 0.5}, {}, "Did you mean 'max_risk'"),
        ({"keep": 0.8, "head": "train.en"}, {}, "is not a reviewer's head"),
        ({"keep": 0.8}, {"target_lang": "qu"}, "does not know Quechua"),
    ],
)
def test_a_filter_that_cannot_work_is_refused_before_any_job(plan, options, changes, message):
    with pytest.raises(SpaError, match=message):
        plan(filtering(options) | changes)


def test_a_large_corpus_gets_a_first_pass_and_so_does_its_preflight(plan):
    def rules(planned):
        return [job.rule for job in planned.jobs_for("filter")]

    assert rules(plan(filtering({"keep": 0.8}))) == ["collect", "review_pairs", "cut_corpus"]
    large = plan(filtering({"keep": 0.8}, pairs=58_000_000))
    assert rules(large).count("review_pairs") == 64
    preflight = make_preflight_plan(large)
    assert rules(preflight) == ["collect", "fit_first_pass", "review_pairs", "cut_corpus"]
    assert "lingua" in engine_of(large.config).modules


def test_the_plan_counts_the_review_of_all_pairs_and_training_on_the_kept_ones(plan):
    def seconds(options, rule):
        planned = plan(filtering(options, pairs=1_000_000, tokens=20_000_000))
        jobs = [job for job in planned.jobs_for("all") if job.rule == rule]
        return sum(Estimator(planned).cost(job).seconds for job in jobs)

    half = {"keep": 0.5}
    assert seconds(half, "train_standard") == pytest.approx(seconds(None, "train_standard") / 2)
    assert seconds(half, "review_pairs") == seconds({"keep": 1}, "review_pairs")
    assert seconds(half, "review_pairs") < seconds(half | {"first_pass": False}, "review_pairs")

    on_gpus = plan(filtering(half, pairs=1_000_000) | {"engine": {"device": "cuda"}})
    overview = plan_overview(on_gpus, Estimator(on_gpus), on_gpus.jobs_for("all"))
    assert "hours in all, in 21 job(s) that need no GPU" in overview


def test_the_encoder_is_fetched_where_snakemake_runs(plan, monkeypatch):
    monkeypatch.setattr(launch, "engine_python", lambda *arguments: None)
    planned = plan(filtering({"keep": 0.8}))
    collect, review, _ = planned.jobs_for("filter")
    launch.fetch(planned, [collect, review])
    assert review.context["encoder"] == str(sentences.encoder_folder())
