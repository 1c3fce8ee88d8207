"""Bundles from models that were trained elsewhere."""

import tempfile
from pathlib import Path
from typing import Any

from spa_nmt.data.hub import HubModel
from spa_nmt.models.bundle import Bundle
from spa_nmt.models.decoding import HUGGINGFACE_SEARCH
from spa_nmt.models.huggingface.families import read_architecture
from spa_nmt.models.huggingface.weights import import_weights
from spa_nmt.text import huggingface


def from_huggingface(
    model: HubModel, languages: tuple[str, str], prefix: str | None, output: Path, **decoding: Any
) -> Bundle:
    """Its architecture and languages are checked before its weights are downloaded."""
    read_architecture(model)
    with tempfile.TemporaryDirectory() as folder:
        tokenizer = huggingface.import_tokenizer(
            Path(folder), model.small_files(), languages, prefix, model.about()
        )
        bundle = Bundle.assemble(
            [import_weights(model, tokenizer)], tokenizer, **HUGGINGFACE_SEARCH | decoding
        )
        bundle.save(output)
    return bundle
