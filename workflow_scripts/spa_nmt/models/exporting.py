"""Makes bundles of models that were trained elsewhere."""

import tempfile
from pathlib import Path
from typing import Any

from spa_nmt.data.hub import HubModel
from spa_nmt.models.bundle import Bundle
from spa_nmt.models.decoding import HUGGINGFACE_SEARCH
from spa_nmt.models.families import read_architecture
from spa_nmt.models.huggingface.tokenizer import import_tokenizer
from spa_nmt.models.huggingface.weights import import_weights


def from_huggingface(
    model: HubModel, languages: tuple[str, str], prefix: str | None, output: Path, **decoding: Any
) -> Bundle:
    """Writes a model's bundle to `output`.

    The architecture and the languages are checked first, so that a refusal costs no long download.
    """
    read_architecture(model)
    with tempfile.TemporaryDirectory() as folder:
        tokenizer = import_tokenizer(
            Path(folder), model.small_files(), languages, prefix, model.about()
        )
        checkpoint = import_weights(model, tokenizer)
        bundle = Bundle.assemble([checkpoint], tokenizer, **HUGGINGFACE_SEARCH | decoding)
        bundle.save(output)
    return bundle
