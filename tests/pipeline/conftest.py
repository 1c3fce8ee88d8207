import pytest
import yaml

import toy
from spa_nmt.pipeline.run.launch import plan_for


@pytest.fixture
def plan(tmp_path, monkeypatch):
    """Plans a config, given as a dictionary or as text, in a folder with the toy corpus and an empty cache."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SPA_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("SPA_DATA", raising=False)
    toy.write_corpus(tmp_path)

    def make(config, encoding="utf-8"):
        text = config if isinstance(config, str) else yaml.safe_dump(config, sort_keys=False)
        (tmp_path / "config.yaml").write_text(text, encoding=encoding)
        return plan_for([], {})

    return make
