"""The paper's base model with random weights, and random sentences of its usual length."""

from pathlib import Path

import numpy as np
import torch

from spa_nmt.common.artefacts import split_prefix
from spa_nmt.common.files import write_text
from spa_nmt.data.binarised import id_type, write_binarised
from spa_nmt.models.architecture import SCALE_HEAD, Architecture
from spa_nmt.models.checkpoint import Checkpoint, save_checkpoint
from spa_nmt.students.store.layout import Identity, record_type
from spa_nmt.students.store.writer import write_shard
from spa_nmt.text.dictionary import EOS, Dictionary
from spa_nmt.text.fairseq import write_settings
from spa_nmt.text.moses import TextSettings
from spa_nmt.text.tokenizer import SIDES

TYPES, LENGTH, BATCH_TOKENS, K = 32768, 28, 3584, 32
ARCHITECTURE = Architecture(share_all_embeddings=True, share_decoder_input_output_embed=True)
IDENTITY = Identity("random", "random", "random")


def sentences(count: int, seed: int = 0) -> list[list[int]]:
    return [
        [*ids, EOS]
        for ids in np.random.default_rng(seed).integers(4, TYPES, (count, LENGTH - 1)).tolist()
    ]


def _random(name: str, shape: tuple[int, ...]) -> torch.Tensor:
    if len(shape) == 2:
        return torch.randn(shape) * shape[1] ** -0.5 * (0.3 if name.startswith(SCALE_HEAD) else 1)
    return torch.full(
        shape, -1.0 if name.startswith(SCALE_HEAD) else float(name.endswith("weight"))
    )


def prepare(folder: Path) -> None:
    """A vocabulary, a data-bin of one batch, and the checkpoints categorical.pt and laplace.pt."""
    torch.manual_seed(0)
    write_settings(folder, ("en", "de"), TextSettings())
    for seed, side in enumerate(SIDES):
        for name in (f"{side}.dict", f"dict.{side}.txt"):
            write_text(folder / name, Dictionary([(f"w{n}", 1) for n in range(TYPES - 4)]).dumps())
        ids = np.array(sentences(BATCH_TOKENS // LENGTH, seed), id_type(TYPES))
        ids.tofile(folder / "ids")
        for split in ("train", "valid"):
            write_binarised(
                folder / split_prefix(split, side),
                [folder / "ids"],
                np.full(len(ids), LENGTH),
                TYPES,
            )
    weights = {
        name: _random(name, shape)
        for name, shape in ARCHITECTURE.shapes(TYPES, TYPES, True).items()
    }
    save_checkpoint(folder / "laplace.pt", Checkpoint(ARCHITECTURE, weights, "laplace"))
    plain = {name: weight for name, weight in weights.items() if not name.startswith(SCALE_HEAD)}
    save_checkpoint(folder / "categorical.pt", Checkpoint(ARCHITECTURE, plain))


def random_store(path: Path, count: int, members: int) -> None:
    """Each member's tail lies among the student's log-probabilities, which is the hard case for the Laplace loss."""
    rng, record, batch = (
        np.random.default_rng(0),
        record_type(members, K, TYPES),
        BATCH_TOKENS // LENGTH,
    )
    rows = np.empty(BATCH_TOKENS, record)
    rows["ids"] = rng.integers(0, TYPES // K, rows["ids"].shape) * K + np.arange(K)
    rows["log_probs"], rows["rest"] = (
        rng.uniform(-6, -3, rows["ids"].shape),
        rng.uniform(-2, -0.5, rows["rest"].shape),
    )
    with write_shard(path, IDENTITY, 0, np.full(count, LENGTH), record, TYPES) as write:
        for first in range(0, count, batch):
            write(range(first, min(count, first + batch)), rows)
