"""Checks the `data` section, and brings it into the one form that the plan reads."""

import os
from pathlib import Path

from spa_nmt.common.errors import SpaError, nearest
from spa_nmt.corpora.sources import read_rated
from spa_nmt.pipeline.config.basics import SET_GROUPS, Config, as_list
from spa_nmt.pipeline.config.inputs import (
    checked_file,
    checked_source,
    find_path,
    has_references,
    with_stand_ins,
)


def use_data_folder(config: Config, config_folder: Path) -> None:
    """Replaces downloads by their stand-ins, where `downloads.folder` or $SPA_DATA holds them."""
    downloads = config.setdefault("downloads", {})
    train_stand_in = config["data"].pop("train_stand_in", {})
    named_folder = downloads.get("folder") or os.environ.get("SPA_DATA")
    if not named_folder:
        return
    downloads["folder"] = find_path(named_folder, "downloads.folder", config_folder)
    data_folder = Path(downloads["folder"])
    config["data"] = with_stand_ins(config["data"], data_folder)
    sides = {side: data_folder / name for side, name in train_stand_in.items()}
    if sides and all(path.is_file() for path in sides.values()):
        config["data"]["train"] = {side: str(path) for side, path in sides.items()}


def check_data(data: Config, config_folder: Path, is_pretrained: bool) -> None:
    """Checks the section in place.

    Afterwards `train` and any `pool` are lists, each file is a mapping, and a `shuffle` or a `mix`
    holds sources where it held their names.
    """
    _check_training_text(data, config_folder, is_pretrained)
    sets = _checked_sets(data, config_folder)
    if "pool" in data:
        parts = as_list(data["pool"])
        data["pool"] = [checked_source(part, "data.pool", config_folder) for part in parts]
    for name, source in data.get("rated", {}).items():
        _check_rated(source, f"data.rated.{name}", config_folder)
    unshuffled = {name: source for name, source in sets.items() if "shuffle" not in source}
    for name, source in sets.items():
        if "shuffle" in source:
            source["shuffle"] = _set_named(source["shuffle"], unshuffled, f"{name}.shuffle")
    if "retention" not in data:
        data["retention"] = {
            name: {"mix": [name]} for name, source in data["test"].items() if has_references(source)
        }
    for name, source in data["retention"].items():
        parts = _parts_of_mix(source, unshuffled, f"data.retention.{name}", config_folder)
        data["retention"][name] = {"mix": parts}


def _check_training_text(data: Config, config_folder: Path, is_pretrained: bool) -> None:
    """Without a pretrained model to translate them, `train` and `valid` need both languages."""
    if "train" not in data and not is_pretrained:
        raise SpaError("data.train is missing.", "Add the training text, or a `pretrained` model.")
    sources = as_list(data.get("train", []))
    if any("spread" in source for source in sources):
        raise SpaError(
            "data.train.spread is only for sets that are evaluated.",
            "To train on less, use `lines`, or a system's `epoch_share`.",
        )
    data["train"] = [checked_source(source, "data.train", config_folder) for source in sources]
    data["valid"] = checked_source(data["valid"], "data.valid", config_folder)
    for key in ("valid", "train"):
        if not is_pretrained and not all(map(has_references, as_list(data[key]))):
            raise SpaError(
                f"data.{key} needs both languages.",
                "Add its `target`, or a `pretrained` model to translate it.",
            )


def _checked_sets(data: Config, config_folder: Path) -> dict[str, Config]:
    """Returns every evaluation set by its name."""
    sets = {"valid": data["valid"]}
    for group in SET_GROUPS:
        for name, source in data.get(group, {}).items():
            key = f"data.{group}.{name}"
            if name in sets or name == "train":
                raise SpaError(f"{key}: another set has that name.", "Rename one.")
            sets[name] = checked_source(source, key, config_folder)
            data[group][name] = sets[name]
    return sets


def _check_rated(source: Config, key: str, config_folder: Path) -> None:
    source["labels"] = checked_file(source["labels"], f"{key}.labels", config_folder)
    if "path" in source["labels"] and "acceptable" in source:
        read_rated(source).bad(source["acceptable"])  # refuses a limit that divides nothing


def _set_named(name: str, sets: dict[str, Config], key: str) -> Config:
    if name not in sets:
        raise SpaError(f"{key}: there is no set '{name}'.", nearest(name, sets))
    return sets[name]


def _parts_of_mix(
    source: Config, sets: dict[str, Config], key: str, config_folder: Path
) -> list[Config]:
    """Returns the sources of a retention set. A plain source is a mix of one part."""
    parts = []
    for part in checked_source(source, key, config_folder).get("mix", [source]):
        if isinstance(part, str):
            parts.append(_set_named(part, sets, key))
        else:
            parts.append(checked_source(part, key, config_folder))
    if not all(map(has_references, parts)):
        raise SpaError(
            f"{key} needs a reference for every sentence.", "Give each of its parts a `target`."
        )
    return parts
