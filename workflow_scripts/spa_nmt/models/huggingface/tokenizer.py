"""The tokenizer of a Hugging Face model: from the model's files, into a folder, and from there."""

import shutil
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from spa_nmt.common.files import read_json, write_json
from spa_nmt.models.families import family_in
from spa_nmt.models.families.files import ModelFiles
from spa_nmt.text.hub_side import HubSide
from spa_nmt.text.tokenizer import KEPT, SETTINGS, SpecialIds, Tokenizer

KIND = "huggingface"  # what text.json calls such a tokenizer


def read_tokenizer(
    name: str, paths: list[Path], languages: tuple[str, str], prefix: str | None
) -> Tokenizer:
    """Reads a model's files where they are, and refuses a pair of languages that it lacks."""
    files = ModelFiles.of(name, paths)
    family = family_in(files)
    source, target = family.vocabularies()
    special = family.special_ids(source, target, family.prefixes(source.ids, languages, prefix))
    return Tokenizer(
        files.path("config.json").parent,
        HubSide(languages[0], source, special),
        HubSide(languages[1], target, special),
        special,
    )


def import_tokenizer(
    folder: Path,
    paths: list[Path],
    languages: tuple[str, str],
    prefix: str | None,
    about: dict[str, Any],
) -> Tokenizer:
    """Copies a model's files into `folder`, and writes down what its languages came to.

    All the files are kept, so that weights can later be written back beside them.
    """
    tokenizer = read_tokenizer(about["name"], paths, languages, prefix)
    for path in paths:
        shutil.copyfile(path, folder / f"{KEPT}{path.name}")
    described = {
        "kind": KIND,
        "source": languages[0],
        "target": languages[1],
        "special": asdict(tokenizer.special),
        "model": about,
    }
    write_json(folder / SETTINGS, described)
    return replace(tokenizer, folder=folder, model=about)


def kept_files(folder: Path) -> ModelFiles:
    """Returns the files that `import_tokenizer` kept, under their original names."""
    paths = {path.name.removeprefix(KEPT): path for path in folder.glob(f"{KEPT}*")}
    return ModelFiles(str(folder), paths)


def load_tokenizer(folder: Path) -> Tokenizer:
    """Opens what `import_tokenizer` wrote."""
    described = read_json(folder / SETTINGS)
    special = SpecialIds.of(described["special"])
    source, target = family_in(kept_files(folder)).vocabularies()
    return Tokenizer(
        folder,
        HubSide(described["source"], source, special),
        HubSide(described["target"], target, special),
        special,
        described["model"],
    )
