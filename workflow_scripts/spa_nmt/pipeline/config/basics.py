"""The type of a config, and the small questions that every part of the workflow asks of one."""

from collections.abc import Iterable
from typing import Any

Config = dict[str, Any]  # a whole config, or one of its sections

# The sections of `data` that hold named evaluation sets.
SET_GROUPS = ("test", "ood", "ood_valid")


def languages(config: Config) -> tuple[str, str]:
    return config["source_lang"], config["target_lang"]


def hub_model_of(config: Config) -> Config | None:
    """Returns the description of the Hugging Face model that the experiment starts from, if any."""
    return config.get("pretrained", {}).get("huggingface")


def adapter_of(config: Config) -> Config | None:
    """Returns the adapters' settings, if the experiment trains those and not the model itself."""
    return config.get("pretrained", {}).get("adapter")


def prompt_of(config: Config) -> Config | None:
    """Returns the described prompt, which only an experiment on a language model has."""
    return config.get("pretrained", {}).get("prompt")


def as_list(value: Any) -> list[Any]:
    """Returns the values of a key that takes either one value or a list."""
    return value if isinstance(value, list) else [value]


def picked(settings: Config, keys: Iterable[str]) -> Config:
    return {key: settings[key] for key in keys}


def without(settings: Config, keys: Iterable[str]) -> Config:
    left_out = set(keys)
    return {key: value for key, value in settings.items() if key not in left_out}


def merged(base: Config, changes: Config) -> Config:
    """Returns `base` with the changes. Mappings are merged at every depth; lists are replaced."""
    result = dict(base)
    for key, value in changes.items():
        if isinstance(value, dict) and isinstance(base.get(key), dict):
            result[key] = merged(base[key], value)
        else:
            result[key] = value
    return result
