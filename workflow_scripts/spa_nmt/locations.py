"""Where the package, the workflow's files and the per-user cache are."""

import os
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent


def workflow_root() -> Path:
    """The folder of the Snakefile: inside the package when installed, else the checkout."""
    packaged = PACKAGE / "workflow"
    return packaged if packaged.is_dir() else PACKAGE.parents[1]


def cache_root() -> Path:
    import platformdirs  # the engine lacks it

    return Path(os.environ.get("SPA_CACHE") or platformdirs.user_cache_dir("spa-nmt")).expanduser().resolve()
