"""Checks the `pretrained` section, which names fairseq checkpoints or a Hugging Face model."""

import os
from pathlib import Path

from spa_nmt.common.errors import SpaError
from spa_nmt.common.files import read_json, value_hash
from spa_nmt.common.hub import HubModel
from spa_nmt.common.progress import log
from spa_nmt.models.adapted.description import is_language_model
from spa_nmt.models.families import family_of, read_architecture
from spa_nmt.models.huggingface.tokenizer import read_tokenizer
from spa_nmt.pipeline.config.adapters import adapter_training, checked_adapter, checked_prompt
from spa_nmt.pipeline.config.basics import Config, as_list
from spa_nmt.pipeline.config.inputs import find_path, hashed_file
from spa_nmt.pipeline.config.sizes import (
    Sizes,
    bytes_per_weight,
    sizes_of_encoder_decoder,
    sizes_of_language_model,
)
from spa_nmt.text.dictionary import find_dictionaries

_LANGUAGE_MODEL_KEYS = ("prompt", "examples", "sizes")
_HUB_KEYS = {"huggingface", "revision", "prefix", "adapter", *_LANGUAGE_MODEL_KEYS}
# No family of encoder-decoders reads these, so they are no part of such a model's identity.
_LANGUAGE_MODEL_FILES = ("tokenizer.model", "merges.txt", "chat_template.jinja")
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
                    f"{key} does not apply to a Hugging Face model, which has its own.",
                    "Remove it.",
                )


def checked_pretrained(
    given: Config, languages: tuple[str, str], config_folder: Path, only_to_size: bool
) -> Config:
    """Returns the section with a path and a hash for each file.

    A Hugging Face model also counts as the only one of `checkpoints`. With `only_to_size`, the
    `sizes` that the section states will do for a model that cannot be fetched.
    """
    keys = set(given)
    if "huggingface" in keys and keys <= _HUB_KEYS:
        return _checked_hub_model(given, languages, config_folder, only_to_size)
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


def name_or_folder(name: str, config_folder: Path) -> str:
    """Looks for a model's folder from the working folder, and then from the config's."""
    is_beside_config = not os.path.isdir(name) and (config_folder / name).is_dir()
    return str(config_folder / name) if is_beside_config else name


def location_and_identity(
    model: HubModel, small_files: list[Path]
) -> tuple[Config, list[str | int]]:
    """A downloaded model is known by its commit, and a local folder by its content."""
    if model.revision:
        files = []
        identity: list[str | int] = [model.name, model.revision]
    else:
        files = [hashed_file(str(path)) for path in (*small_files, *model.weights())]
        identity = [file["sha256"] for file in files]
    location = {
        "name": model.name,
        "revision": model.revision,
        "folder": str(model.folder),
        "files": files,
    }
    return location, identity


def _checked_hub_model(
    given: Config, languages: tuple[str, str], config_folder: Path, only_to_size: bool
) -> Config:
    """The weights are not downloaded until a run starts."""
    name = name_or_folder(given["huggingface"], config_folder)
    try:
        model = HubModel.find(name, given.get("revision"), prefer_cache=True)
    except SpaError:
        if not (only_to_size and "sizes" in given):
            raise
        log.warning(f"Warning: {name} could not be fetched, so pretrained.sizes stands in for it.")
        section = _language_model(given, name, given["sizes"], languages, config_folder)
        section["huggingface"]["name"] = name
        return {**section, "checkpoints": [{"path": name, "sha256": value_hash([name])}]}

    config_json = read_json(model.folder / "config.json")
    small_files = model.small_files()
    results_version = 1
    if is_language_model(config_json):
        section = _language_model(given, model.name, config_json, languages, config_folder)
    else:
        section = _encoder_decoder(given, model, languages)
        results_version = family_of(model).results_version
        small_files = [path for path in small_files if path.name not in _LANGUAGE_MODEL_FILES]
    location, identity = location_and_identity(model, small_files)
    if results_version > 1:  # its earlier results were wrong, so they are made again
        identity.append(results_version)
    section["huggingface"] = location | section["huggingface"]
    return {**section, "checkpoints": [{"path": model.name, "sha256": value_hash(identity)}]}


def _encoder_decoder(given: Config, model: HubModel, languages: tuple[str, str]) -> Config:
    """Returns the section, but for the model's location and identity."""
    family = family_of(model)
    for key in _LANGUAGE_MODEL_KEYS:
        if key in given:
            raise SpaError(
                f"pretrained.{key} is for a language model, and {model.name} is an "
                "encoder-decoder.",
                "Remove it.",
            )
    architecture = read_architecture(model)
    tokenizer = read_tokenizer(model.name, model.small_files(), languages, given.get("prefix"))
    sizes = sizes_of_encoder_decoder(architecture, tokenizer.sizes)
    description = {
        "prefix": given.get("prefix"),
        "network": architecture.network,
        "fits_fp16": architecture.fits_fp16,
        "dim": sizes.dim,
        "vocabulary_size": sizes.vocabulary_size,
        "parameters": sizes.parameters,
        "training": family.training._asdict(),
    }
    if "adapter" not in given:
        return {"huggingface": description}
    return _with_adapter(given, family.config, description, sizes)


def _language_model(
    given: Config, name: str, config_json: Config, languages: tuple[str, str], config_folder: Path
) -> Config:
    """Returns the section, but for the model's location and identity."""
    if "prefix" in given:
        raise SpaError(
            f"pretrained.prefix is for an encoder-decoder, and {name} is a language model.",
            "Give it a `prompt`.",
        )
    sizes = sizes_of_language_model(name, config_json)
    section = _with_adapter(given, config_json, {}, sizes)
    return {**section, "prompt": checked_prompt(given, languages, config_folder)}


def _with_adapter(given: Config, config_json: Config, description: Config, sizes: Sizes) -> Config:
    description = {
        **description,
        **sizes._asdict(),
        "bytes_per_weight": bytes_per_weight(config_json),
        "training": adapter_training(sizes.parameters)._asdict(),
    }
    return {"huggingface": description, "adapter": checked_adapter(given.get("adapter", {}))}
