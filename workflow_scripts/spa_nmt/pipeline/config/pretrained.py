"""Checks the `pretrained` section, which names fairseq checkpoints or a Hugging Face model."""

import math
import os
from pathlib import Path

from spa_nmt.common.errors import SpaError
from spa_nmt.common.files import value_hash
from spa_nmt.data.hub import HubModel
from spa_nmt.models.families import family_of, read_architecture
from spa_nmt.models.huggingface.tokenizer import read_tokenizer
from spa_nmt.pipeline.config.basics import Config, as_list
from spa_nmt.pipeline.config.inputs import find_path, hashed_file
from spa_nmt.text.dictionary import find_dictionaries

_HUB_KEYS = {"huggingface", "revision", "prefix"}
_NEEDED_FAIRSEQ_KEYS = {"checkpoints", "dictionaries"}
_FILTER_KEYS = {"text.max_words", "text.max_ratio", "text.drop_copies", "text.max_dropped"}


def refuse_keys_of_a_new_model(config: Config) -> None:
    """A Hugging Face model has its tokenizer and its shape. Only the corpus's filters apply."""
    if "huggingface" not in config["pretrained"]:
        return
    for section in ("text", "model"):
        for name in config.get(section, {}):
            key = f"{section}.{name}"
            if key not in _FILTER_KEYS:
                raise SpaError(
                    f"{key} does not apply to a Hugging Face model, which has its own. Remove it."
                )


def checked_pretrained(given: Config, languages: tuple[str, str], config_folder: Path) -> Config:
    """Returns the section with a path and a hash for each file.

    A Hugging Face model also counts as the only one of `checkpoints`.
    """
    keys = set(given)
    if "huggingface" in keys and keys <= _HUB_KEYS:
        return _checked_hub_model(given, languages, config_folder)
    if keys >= _NEEDED_FAIRSEQ_KEYS and not keys & _HUB_KEYS:
        return _checked_fairseq_files(given, languages, config_folder)
    raise SpaError(
        "pretrained: give `huggingface`, or else `checkpoints` and `dictionaries`, "
        "and only their keys."
    )


def _checked_fairseq_files(
    given: Config, languages: tuple[str, str], config_folder: Path
) -> Config:
    if "bpe_codes" in given and "sentencepiece" in given:
        raise SpaError("pretrained: give bpe_codes or sentencepiece, not both.")
    paths_by_key = {
        key: [find_path(path, f"pretrained.{key}", config_folder) for path in as_list(value)]
        for key, value in given.items()
    }
    dictionaries = find_dictionaries(Path(paths_by_key["dictionaries"][0]), languages)
    paths_by_key["dictionaries"] = [str(path) for path in dictionaries]
    return {key: [hashed_file(path) for path in paths] for key, paths in paths_by_key.items()}


def _checked_hub_model(given: Config, languages: tuple[str, str], config_folder: Path) -> Config:
    """A downloaded model is known by its commit, and a local folder by its content.

    The weights are not downloaded until a run starts.
    """
    name = given["huggingface"]
    if not os.path.isdir(name) and (config_folder / name).is_dir():
        name = str(config_folder / name)
    model = HubModel.find(name, given.get("revision"), prefer_cache=True)
    family = family_of(model)
    architecture = read_architecture(model)
    tokenizer = read_tokenizer(model.name, model.small_files(), languages, given.get("prefix"))
    if model.revision:
        files = []
        identity: list[str | int] = [model.name, model.revision]
    else:
        files = [hashed_file(str(path)) for path in (*model.small_files(), *model.weights())]
        identity = [file["sha256"] for file in files]
    if family.results_version > 1:  # its earlier results were wrong, so they are made again
        identity.append(family.results_version)
    source_types, target_types = tokenizer.sizes
    shapes = architecture.shapes(source_types, target_types)
    description = {
        "name": model.name,
        "revision": model.revision,
        "folder": str(model.folder),
        "files": files,
        "prefix": given.get("prefix"),
        "network": architecture.network,
        "fits_fp16": architecture.fits_fp16,
        "dim": architecture.decoder_embed_dim,
        "vocabulary_size": target_types,
        "parameters": sum(map(math.prod, shapes.values())),
        "training": family.training._asdict(),
    }
    checkpoint = {"path": model.name, "sha256": value_hash(identity)}
    return {"huggingface": description, "checkpoints": [checkpoint]}
