"""`evaluation.judge` in the config and the plan. Nothing here sends a request."""

import pytest

import toy
from spa_nmt.common.errors import SpaError
from spa_nmt.pipeline.plan.targets import make_preflight_plan
from spa_nmt.pipeline.run.estimate import Estimator
from spa_nmt.pipeline.run.overview import plan_overview
from spa_nmt.review.judges.base import Trial
from spa_nmt.tables.rulings import Rulings
from stand_in_server import standing_in
from workspace import ROOT

pytestmark = pytest.mark.driver

RATED = {"rated": {"labels": "rated.tsv", "columns": ["source", "mt", "rating"]}}
KEY = "sk-a-key-of-the-test"


@pytest.fixture
def url():
    with standing_in() as server:
        yield server.url
        assert not server.requests


@pytest.fixture
def judged_by(plan, tmp_path):
    toy.write_judged(tmp_path / "rated.tsv", 60, 1)

    def make(judge, rated=RATED, **changes):
        config = toy.tiny_config(seeds=2, compare=["standard", "deep_ensemble"], **changes)
        config["data"]["rated"] = rated
        config["evaluation"]["judge"] = judge
        return plan(config)

    return make


def folders(plan):
    return {job.name for job in plan.jobs_for("all") if job.has_folder}


def overview(plan, target="all"):
    return plan_overview(plan, Estimator(plan), plan.jobs_for(target))


def test_all_systems_share_one_new_job_which_only_another_judge_repeats(judged_by, url):
    judge = {"url": url, "model": "m"}
    without = judged_by(None)
    (new,) = folders(judged_by(judge)) ^ folders(without)
    assert new.startswith("rulings/server-")
    (table,) = without.targets["agreement"]
    assert list(without.graph.jobs[table].settings["sets"]["rated"]) == ["labels", "acceptable"]

    replayed = judged_by(judge | {"url": f"{url}/", "replay_share": 1})
    assert new in folders(replayed)
    assert replayed.graph.jobs[table].key != judged_by(judge).graph.jobs[table].key
    assert new not in folders(judged_by(judge | {"model": "other"}))


def test_the_plan_says_what_is_sent_and_a_preflight_sends_less(judged_by, url):
    plan = judged_by({"url": url, "model": "m"})
    assert f"For rated, m at {url} is sent 100 pairs, in about" in overview(plan)
    assert "is sent 80 pairs" in overview(make_preflight_plan(plan))
    assert "is sent" not in overview(plan, "bundles")


@pytest.mark.parametrize(
    ("judge", "said"),
    [
        ({"url": "URL"}, "'model' is a required"),
        ({"model": "URL"}, "Give that as `url`"),
        ({"url": "URL", "model": "m", "key": KEY}, "unknown key 'evaluation.judge.key'"),
        ({"url": f"URL?key={KEY}", "model": "m"}, "environment variable"),
        ({"url": f"URL/{KEY}", "model": "m"}, "holds the key"),
        ({"url": "a server", "model": "m"}, "evaluation.judge.url is not valid"),
        ({"url": "URL", "model": "m", "precision": "int8"}, "is for MetricX"),
        ({"url": "URL", "model": "m", "replay_share": 30}, "maximum of 1"),
        ({"model": "."}, "has no config.json.*needs `url`"),
    ],
)
def test_a_judge_that_cannot_work_is_refused_and_no_key_is_shown(
    judged_by, url, monkeypatch, judge, said
):
    monkeypatch.setenv("SPA_JUDGE_KEY", KEY)
    with pytest.raises(SpaError, match=said) as refusal:
        judged_by({name: str(value).replace("URL", url) for name, value in judge.items()})
    assert KEY not in str(refusal.value)


def test_a_judge_needs_a_rated_set(judged_by, url):
    with pytest.raises(SpaError, match="has no translations to judge"):
        judged_by({"url": url, "model": "m"}, rated={})


def test_rulings_of_version_1_open_and_a_later_version_is_refused(tmp_path):
    stored = ROOT / "tests" / "formats" / "rulings_v1" / "rulings.json"
    trial = Trial(sound=[0, 0, 1], wrong=[5, 5, 5, 10, 25])
    failures = {"its reply could not be read": 1}
    assert Rulings.load(stored) == Rulings("m", [None, 0, 5], failures, trial)
    later = tmp_path / "rulings.json"
    later.write_text(stored.read_text().replace('"version": 1', '"version": 9'))
    with pytest.raises(SpaError, match="version 9"):
        Rulings.load(later)
