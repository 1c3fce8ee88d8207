"""What the report and the archive say of how their results were made."""

import platform
from importlib import metadata
from typing import Any

from spa_nmt import __version__

_LIBRARIES = ("torch", "fairseq", "sacrebleu", "sacremoses", "subword-nmt", "h5py", "numpy")
_ADAPTER_LIBRARIES = ("torch", "transformers", "peft", "accelerate", "sacrebleu", "h5py", "numpy")
_UNSHOWN_CONFIG = ("engine", "downloads")  # they cannot change a result


def shown_config(config: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in config.items() if key not in _UNSHOWN_CONFIG}


def package_versions(config: dict[str, Any]) -> dict[str, str]:
    """Returns the versions of ours, of Python and of the libraries of the config's engine."""
    has_adapters = "adapter" in config.get("pretrained", {})
    libraries = _ADAPTER_LIBRARIES if has_adapters else _LIBRARIES
    versions = {"spa-nmt": __version__, "Python": platform.python_version()}
    return versions | {name: metadata.version(name) for name in libraries}
