import pytest
import yaml

import toy
from spa_nmt.pipeline.run.engine import engine_python
from spa_nmt.pipeline.run.launch import plan_for
from warm_engine import warm_engine
from workspace import Workspace


@pytest.fixture
def plan(tmp_path, monkeypatch):
    """Plans a config, as a dictionary or as text, beside the toy corpus and with an empty cache."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SPA_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("SPA_DATA", raising=False)
    toy.write_corpus(tmp_path)

    def make(config, encoding="utf-8"):
        text = config if isinstance(config, str) else yaml.safe_dump(config, sort_keys=False)
        (tmp_path / "config.yaml").write_text(text, encoding=encoding)
        return plan_for([], {})

    return make


@pytest.fixture(scope="session")
def warm_python():
    with warm_engine(engine_python()) as python:
        yield python


@pytest.fixture
def workspace(tmp_path, warm_python):
    """Makes a workspace for a config, whose jobs start quickly."""
    return lambda config: Workspace(tmp_path, config, python=warm_python)
