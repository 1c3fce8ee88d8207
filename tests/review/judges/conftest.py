import os

import pytest

from spa_nmt.review.judges.base import Judge
from stand_in_judge import PASSED_TRIAL, finding_errors
from stand_in_server import standing_in


@pytest.fixture(autouse=True)
def new_user(tmp_path, monkeypatch):
    """Starts each test with no key, no address that was given before, and no kept results."""
    for name in list(os.environ):
        if name.startswith(("SPA_ENDPOINT_", "SPA_JUDGE_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setattr("spa_nmt.remote.client.FIRST_PAUSE_SECONDS", 0.005)
    monkeypatch.setattr("spa_nmt.review.cache.cache_root", lambda: tmp_path / "cache")
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def trial_is_passed(monkeypatch):
    """test_trial.py replaces this, so that its judges are really tried."""
    monkeypatch.setattr(Judge, "trial", PASSED_TRIAL)


@pytest.fixture
def server():
    with standing_in(finding_errors) as stand_in:
        yield stand_in
