"""Where the package, the workflow's files and the per-user cache are."""

import os
from pathlib import Path

from platformdirs import user_cache_dir

PACKAGE = Path(__file__).resolve().parents[1]


def workflow_root() -> Path:
    """Returns the Snakefile's folder: inside the package if installed, or else the checkout."""
    packaged = PACKAGE / "workflow"
    return packaged if packaged.is_dir() else PACKAGE.parents[1]


def cache_root() -> Path:
    """Returns the folder for engines, downloads and compiled code. SPA_CACHE moves it."""
    return Path(os.environ.get("SPA_CACHE") or user_cache_dir("spa-nmt")).expanduser().resolve()
