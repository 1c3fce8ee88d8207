"""Where the package, the workflow's files and the per-user cache are."""

import os
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent


def workflow_root() -> Path:
    """The folder of the Snakefile: inside the package when installed, else the checkout."""
    packaged = PACKAGE / "workflow"
    return packaged if packaged.is_dir() else PACKAGE.parents[1]


def cache_root() -> Path:
    usual = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "spa-nmt"
    return Path(os.environ.get("SPA_CACHE") or usual).expanduser().resolve()
