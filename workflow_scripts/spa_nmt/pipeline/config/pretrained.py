"""The `pretrained` section: a user's fairseq checkpoints, or a Hugging Face model."""

import math
import os
from pathlib import Path
from typing import Any

from spa_nmt.common.errors import SpaError
from spa_nmt.common.files import value_hash
from spa_nmt.data.hub import HubModel
from spa_nmt.models.huggingface.families import read_architecture
from spa_nmt.pipeline.config.inputs import content_hash, find
from spa_nmt.text.dictionary import find_dictionaries
from spa_nmt.text.huggingface import read_tokenizer

_HUB_KEYS = {"huggingface", "revision", "prefix"}


def checked_pretrained(
    given: dict[str, Any], languages: tuple[str, str], folder: Path
) -> dict[str, Any]:
    """With each file's path and hash. A Hugging Face model counts as one of `checkpoints`."""
    if "huggingface" in given and set(given) <= _HUB_KEYS:
        return _huggingface(given, languages, folder)
    if _HUB_KEYS & set(given) or not {"checkpoints", "dictionaries"} <= set(given):
        raise SpaError(
            "pretrained: give `huggingface`, or else `checkpoints` and `dictionaries`, and only their keys."
        )
    if {"bpe_codes", "sentencepiece"} <= set(given):
        raise SpaError("pretrained: give bpe_codes or sentencepiece, not both.")
    lists = {key: value if isinstance(value, list) else [value] for key, value in given.items()}
    paths = {
        key: [find(path, f"pretrained.{key}", folder) for path in value]
        for key, value in lists.items()
    }
    paths["dictionaries"] = list(
        map(str, find_dictionaries(Path(paths["dictionaries"][0]), languages))
    )
    return {
        key: [{"path": path, "sha256": content_hash(path)} for path in found]
        for key, found in paths.items()
    }


def _huggingface(given: dict[str, Any], languages: tuple[str, str], folder: Path) -> dict[str, Any]:
    """It is known by its commit, or a folder by its content. The weights are fetched when a run starts."""
    name = given["huggingface"]
    name = str(folder / name) if not os.path.isdir(name) and (folder / name).is_dir() else name
    model = HubModel.find(name, given.get("revision"), prefer_cache=True)
    architecture = read_architecture(model)
    sizes = read_tokenizer(model.name, model.small_files(), languages, given.get("prefix")).sizes
    files = [] if model.revision else [*model.small_files(), *model.weights()]
    hashed = [{"path": str(path), "sha256": content_hash(str(path))} for path in files]
    identity = value_hash(
        [model.name, model.revision] if model.revision else [file["sha256"] for file in hashed]
    )
    described: dict[str, Any] = {
        "name": model.name,
        "revision": model.revision,
        "folder": str(model.folder),
        "files": hashed,
    }
    described |= {
        "prefix": given.get("prefix"),
        "network": architecture.network,
        "dim": architecture.decoder_embed_dim,
    }
    described |= {
        "vocabulary_size": sizes[1],
        "parameters": sum(map(math.prod, architecture.shapes(*sizes).values())),
    }
    return {"huggingface": described, "checkpoints": [{"path": model.name, "sha256": identity}]}
