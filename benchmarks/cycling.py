"""One update of t5-small on 32 of the test's pairs, through our trainer and through a plain transformers loop."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from measure import Result, fastest, isolated
from spa_nmt.common.artefacts import split_prefix
from spa_nmt.data.binarised import id_type, write_binarised
from spa_nmt.models.bundle import Bundle
from spa_nmt.models.checkpoint import save_checkpoint
from spa_nmt.pipeline.config.defaults import with_defaults
from spa_nmt.pipeline.stages.devices import slow_bf16
from spa_nmt.text.tokenizer import SIDES
from spa_nmt.training.run import Run

PAIRS = 32


def chosen(bundle: Path, test: list[Path]) -> list[list[list[int]]]:
    """Each side's ids. The pairs are of middling length, as a batch sorted by length would be."""
    sides = Bundle.load(bundle).tokenizer.sides
    encoded = (
        map(side.encode, path.read_text().splitlines()[:500])
        for side, path in zip(sides, test, strict=True)
    )
    pairs = sorted(zip(*encoded, strict=True), key=lambda pair: len(pair[0]))
    return list(map(list, zip(*pairs[len(pairs) // 2 :][:PAIRS], strict=True)))


def ours(folder: Path, bundle: Path, test: list[Path], precision: str) -> float:
    from spa_nmt.training.setup import build_trainer

    model = Bundle.load(bundle)
    save_checkpoint(folder / "start.pt", model.members[0])
    for name, side, ids in zip(SIDES, model.tokenizer.sides, chosen(bundle, test), strict=True):
        (folder / f"dict.{name}.txt").write_text(side.fairseq_dictionary())
        np.concatenate(ids).astype(id_type(size := len(side.symbols))).tofile(folder / "ids")
        for split in ("train", "valid"):
            write_binarised(
                folder / split_prefix(split, name),
                [folder / "ids"],
                np.array(list(map(len, ids))),
                size,
            )
    settings = {
        "batch_tokens": 4096,
        "precision": precision,
        "clip_norm": 1.0,
        "label_smoothing": 0.0,
    }
    optimiser = with_defaults({"training": settings}, 4_500_000)["training"]
    trainer, _ = build_trainer(
        Run(
            str(folder),
            str(folder),
            1,
            optimiser,
            {},
            {"kind": "standard"},
            start=str(folder / "start.pt"),
        )
    )
    batch = next(trainer.get_train_iterator(1, load_dataset=False).next_epoch_itr())
    assert batch["nsentences"] == PAIRS
    return fastest(lambda: trainer.train_step([batch]), 3)


def theirs(folder: Path, bundle: Path, test: list[Path], precision: str) -> float:
    import transformers

    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder / "hf").train()
    optimiser, (sources, targets) = (
        torch.optim.AdamW(model.parameters(), 1e-5),
        chosen(bundle, test),
    )
    prefix = Bundle.load(bundle).tokenizer.special.source_prefix
    ids = torch.nn.utils.rnn.pad_sequence(
        [torch.tensor([*prefix, *own]) for own in sources], True, 0
    )
    labels = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, targets)), True, -100)

    def update() -> None:
        with torch.autocast("cpu", enabled=precision == "bf16"):
            loss = model(input_ids=ids, attention_mask=ids != 0, labels=labels).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        optimiser.zero_grad()

    return fastest(update, 3)


def run(folder: Path, bundle: Path, test: list[Path]) -> Iterator[Result]:
    os.environ["THP_MEM_ALLOC_ENABLE"] = "1"  # as in our jobs; the peer gets it too
    for precision in ("fp32",) if slow_bf16(torch.device("cpu")) else ("fp32", "bf16"):
        (own, memory), (other, _) = (
            isolated(who, folder, bundle, test, precision) for who in (ours, theirs)
        )
        yield Result(
            f"cycling: an update in {precision}, over transformers'",
            own / other,
            f"times {other:.1f} s",
            "<= 1",
            memory,
        )
