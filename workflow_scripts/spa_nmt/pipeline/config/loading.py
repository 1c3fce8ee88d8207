"""From config files to one checked config with every default filled in."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from spa_nmt.common.errors import SpaError, nearest
from spa_nmt.common.plugins import registered_names, student_abilities
from spa_nmt.data.sources import read_rated
from spa_nmt.evaluation.metrics import BUILT_IN
from spa_nmt.pipeline.config.defaults import merged, with_defaults
from spa_nmt.pipeline.config.fairseq_args import checked_arguments
from spa_nmt.pipeline.config.inputs import (
    checked_file,
    checked_source,
    content_hash,
    count_pairs,
    find,
    has_references,
    with_stand_ins,
)
from spa_nmt.pipeline.config.pretrained import checked_pretrained
from spa_nmt.pipeline.config.schema import read_yaml, validated
from spa_nmt.pipeline.config.systems import USUAL, systems_table
from spa_nmt.tables import TABLES
from spa_nmt.uncertainty.sequences import CURVES, MEASURES

Config = dict[str, Any]
Localise = Callable[[dict[str, Any], Config], dict[str, Any]]
SET_GROUPS = ("test", "ood", "ood_valid")


def languages(config: Config) -> tuple[str, str]:
    return config["source_lang"], config["target_lang"]


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def load_config(files: Sequence[Path], overrides: Config, localise: Localise) -> Config:
    """Later files, then `overrides`, change earlier ones. `localise` fetches a source whose size is not stated."""
    given: Config = {}
    for changes in (*map(read_yaml, files), overrides):
        given = merged(given, changes)
    config, folder = validated(given, ", ".join(map(str, files))), Path(files[0]).absolute().parent
    downloads = config.setdefault("downloads", {})
    whole = config["data"].pop("train_stand_in", {})
    if data_folder := downloads.get("folder") or os.environ.get("SPA_DATA"):
        downloads["folder"] = find(data_folder, "downloads.folder", folder)
        config["data"] = with_stand_ins(config["data"], Path(downloads["folder"]))
        if whole and all(Path(downloads["folder"], name).is_file() for name in whole.values()):
            config["data"]["train"] = {
                side: str(Path(downloads["folder"], name)) for side, name in whole.items()
            }
    _check_data(config["data"], folder, "pretrained" in config)
    if "huggingface" in config.get("pretrained", {}):
        filters = {
            f"text.{key}" for key in ("max_words", "max_ratio", "drop_copies", "max_dropped")
        }
        for key in {
            f"{section}.{key}" for section in ("text", "model") for key in config.get(section, {})
        } - filters:
            raise SpaError(
                f"{key} does not apply to a Hugging Face model, which has its own. Remove it."
            )
    if "pretrained" in config:
        config["pretrained"] = checked_pretrained(config["pretrained"], languages(config), folder)
    pairs = config["data"].get("pairs") or sum(
        count_pairs(localise(source, config), languages(config))
        for source in config["data"]["train"]
    )
    if not pairs:
        raise SpaError("data.train holds no text. Check its files.")
    config = with_defaults(config, pairs)
    config["plugins"] = _plugins(as_list(config["plugins"]), folder)
    variants = [name for name, system in config["systems"].items() if "like" in system]
    config["systems"] = systems_table(
        config, student_abilities([Path(plugin["path"]) for plugin in config["plugins"]])
    )
    lone = config["systems"]["deep_ensemble"]["members"] == 1
    config.setdefault(
        "compare", [name for name in (*USUAL, *variants) if not (lone and name == "deep_ensemble")]
    )
    _check_settings(config)
    return config


def _check_data(data: Config, folder: Path, pretrained: bool) -> None:
    data["train"] = [
        checked_source(source, "data.train", folder) for source in as_list(data["train"])
    ]
    data["valid"] = checked_source(data["valid"], "data.valid", folder)
    for key, source in [("valid", data["valid"]), *(("train", source) for source in data["train"])]:
        if not has_references(source) and not pretrained:
            raise SpaError(
                f"data.{key} needs both languages. Add its `target`, or a `pretrained` model to translate it."
            )
    sets: Config = {"train": None, "valid": data["valid"]}
    for group in SET_GROUPS:
        for name, source in data.get(group, {}).items():
            if name in sets:
                raise SpaError(f"data.{group}.{name}: another set has that name. Rename one.")
            sets[name] = data[group][name] = checked_source(source, f"data.{group}.{name}", folder)
    for name, source in data.get("rated", {}).items():
        source["labels"] = checked_file(source["labels"], f"data.rated.{name}.labels", folder)
        if "path" in source["labels"] and "acceptable" in source:
            read_rated(source).bad(source["acceptable"])
    real = {name: source for name, source in sets.items() if source and "shuffle" not in source}

    def named(name: str, key: str) -> Config:
        if name not in real:
            raise SpaError(f"{key}: there is no set '{name}'. {nearest(name, real)}")
        return real[name]

    for name in sets.keys() - real.keys() - {"train"}:
        sets[name]["shuffle"] = named(sets[name]["shuffle"], f"{name}.shuffle")
    usual = {
        name: {"mix": [name]} for name, source in data["test"].items() if has_references(source)
    }
    for name, source in data.setdefault("retention", usual).items():
        key = f"data.retention.{name}"
        parts = checked_source(source, key, folder).get("mix", [source])
        parts = [
            named(part, key) if isinstance(part, str) else checked_source(part, key, folder)
            for part in parts
        ]
        if not all(map(has_references, parts)):
            raise SpaError(
                f"{key} needs a reference for every sentence. Give each of its parts a `target`."
            )
        data["retention"][name] = {"mix": parts}


def _plugins(paths: list[str], folder: Path) -> list[Config]:
    plugins, taken = (
        [],
        {
            "student": [*student_abilities([])],
            "measure": [*MEASURES, *CURVES],
            "metric": [*BUILT_IN],
        },
    )
    for path in (find(path, "plugins", folder) for path in paths):
        names = registered_names(Path(path))
        for kind, name in [(own, name) for own in names for name in names[own]]:
            if name in taken[kind]:
                raise SpaError(
                    f"{path} registers the {kind} '{name}', which exists already. Rename it."
                )
            taken[kind].append(name)
        plugins.append({"path": path, "sha256": content_hash(path), **names})
    return plugins


def _check_settings(config: Config) -> None:
    model, text, training = config["model"], config["text"], config["training"]
    named = {"compare": config["compare"]} | {
        name: config.get(name, {}).get("systems", []) for name in TABLES
    }
    for key, names in named.items():
        for name in set(names) - set(config["systems"]):
            raise SpaError(
                f"{key}: there is no system '{name}'. {nearest(name, config['systems'])}"
            )
    if model["dim"] % model["heads"]:
        raise SpaError(
            f"model.dim ({model['dim']}) must be a multiple of model.heads ({model['heads']})."
        )
    if model["share_embeddings"] == "all" and not text["joint_bpe"]:
        raise SpaError(
            "model.share_embeddings: all needs text.joint_bpe: true. Change one of them."
        )
    if (text["case"] == "truecase") != ("truecase_model" in config.get("pretrained", {})):
        raise SpaError(
            "text.case: truecase and pretrained.truecase_model go together. Give both or neither."
        )
    training["fairseq_args"] = checked_arguments(
        training["fairseq_args"], Path("results", config["name"])
    )
