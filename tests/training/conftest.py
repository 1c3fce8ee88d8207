import os

import pytest


@pytest.fixture
def restored_environment(monkeypatch):
    """A run sets these for the rest of its process."""
    for name in ("CUDA_VISIBLE_DEVICES", "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"):
        value = os.environ.get(name)
        monkeypatch.setenv(name, value or "")
        if value is None:
            monkeypatch.delenv(name)
