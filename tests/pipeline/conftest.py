import os
import subprocess

import pytest
import yaml

import toy
from cluster import local_cluster, why_not
from spa_nmt.pipeline.run.engine import LLM, engine_python
from spa_nmt.pipeline.run.launch import plan_for
from warm_engine import warm_engine
from workspace import BIN, ROOT, Workspace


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


@pytest.fixture(scope="session")
def warm_llm_python():
    with warm_engine(engine_python(engine=LLM)) as python:
        yield python


@pytest.fixture
def llm_workspace(tmp_path, warm_llm_python):
    """Makes a workspace for a config with adapters."""
    return lambda config: Workspace(tmp_path, config, python=warm_llm_python)


@pytest.fixture(scope="session")
def hub_config(tmp_path_factory):
    """Makes the toy config for a small random Hugging Face model of a family."""
    folders = {}

    def make(family, **changes):
        if family not in folders:
            folders[family] = tmp_path_factory.mktemp(family) / "model"
            python = ROOT / ".venv-translate" / "bin" / "python"  # which has transformers
            script = "random_language_models.py" if family == "qwen" else "random_models.py"
            subprocess.run([python, ROOT / "tests" / script, folders[family], family], check=True)
        config = toy.tiny_config(pretrained={"huggingface": str(folders[family])})
        del config["text"], config["model"]
        config["training"] = {"batch_tokens": 500, "save_minutes": 0}
        config["systems"] = {"snapshot_ensemble": {"members": 2, "cycle_epochs": 3, "max_lr": 0.03}}
        return config | changes

    return make


@pytest.fixture
def adapter_config(hub_config):
    """Makes the toy config for adapters on a small random model: `qwen`, or an encoder-decoder."""

    def make(family, **changes):
        config = hub_config(family, **changes)
        config["pretrained"]["adapter"] = {"rank": 8, "scale_rank": 4}
        config["decoding"] = {"beam": 1, "max_len_a": 0.5, "max_len_b": 8, "logit_samples": 4}
        config["systems"] = {
            "adapted": {"epochs": 2, "lr": 0.02},
            "deep_ensemble": {"members": 2},
            "snapshot_ensemble": {"members": 2, "max_lr": 0.02},
        }
        return config

    return make


@pytest.fixture
def cluster(request):
    """A test may give, as an indirect parameter, the seconds for which ended jobs are listed."""
    if reason := why_not():
        pytest.skip(reason)
    with local_cluster(getattr(request, "param", 3600)) as running:
        running.variables["PATH"] = f"{BIN}{os.pathsep}{running.variables['PATH']}"  # for `spa`
        yield running
