"""Times one update of t5-small on 32 test pairs, in our trainer and in a transformers loop."""

import os
from collections.abc import Iterator
from pathlib import Path

import torch
from torch.nn.utils.rnn import pad_sequence

from base_files import write_corpus_side
from measure import Result, fastest, isolated
from spa_nmt.backends.interface import Ids
from spa_nmt.models.bundle import Bundle
from spa_nmt.models.checkpoint import save_checkpoint
from spa_nmt.models.linear import is_emulated
from spa_nmt.text.tokenizer import SIDES, Tokenizer
from training import run_from, time_first_batch

PAIRS = 32
CANDIDATE_PAIRS = 500
IGNORED_LABEL = -100  # transformers leaves it out of the loss


def middling_batch(tokenizer: Tokenizer, test: list[Path]) -> tuple[list[Ids], list[Ids]]:
    """Returns sources and targets of middling length, as in a batch that is sorted by length."""
    sources, targets = (
        [side.encode(line) for line in path.read_text().splitlines()[:CANDIDATE_PAIRS]]
        for side, path in zip(tokenizer.sides, test, strict=True)
    )
    by_length = sorted(range(len(sources)), key=lambda index: len(sources[index]))
    batch = by_length[len(by_length) // 2 :][:PAIRS]
    return [sources[index] for index in batch], [targets[index] for index in batch]


def time_ours(folder: Path, bundle_path: Path, test: list[Path], precision: str) -> float:
    from spa_nmt.training.fairseq.setup import build_trainer

    bundle = Bundle.load(bundle_path)
    save_checkpoint(folder / "start.pt", bundle.members[0])
    batch = middling_batch(bundle.tokenizer, test)
    for name, side, ids in zip(SIDES, bundle.tokenizer.sides, batch, strict=True):
        (folder / f"dict.{name}.txt").write_text(side.fairseq_dictionary())
        write_corpus_side(folder, name, ids, len(side.symbols))
    training = run_from(
        folder / "start.pt",
        {"kind": "standard"},
        batch_tokens=4096,
        precision=precision,
        clip_norm=1.0,
        label_smoothing=0.0,
    )
    trainer, _ = build_trainer(training)
    return time_first_batch(trainer, PAIRS)


def time_transformers(folder: Path, bundle_path: Path, test: list[Path], precision: str) -> float:
    import transformers

    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder / "hf").train()
    optimiser = torch.optim.AdamW(model.parameters(), 1e-5)
    tokenizer = Bundle.load(bundle_path).tokenizer
    special = tokenizer.special
    sources, targets = middling_batch(tokenizer, test)
    prefixed = [torch.tensor([*special.source_prefix, *ids]) for ids in sources]
    inputs = pad_sequence(prefixed, batch_first=True, padding_value=special.pad)
    unpadded_labels = [torch.tensor(ids) for ids in targets]
    labels = pad_sequence(unpadded_labels, batch_first=True, padding_value=IGNORED_LABEL)

    def update() -> None:
        with torch.autocast("cpu", enabled=precision == "bf16"):
            loss = model(input_ids=inputs, attention_mask=inputs != special.pad, labels=labels).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        optimiser.zero_grad()

    return fastest(update, 3)


def run(folder: Path, bundle_path: Path, test: list[Path]) -> Iterator[Result]:
    os.environ["THP_MEM_ALLOC_ENABLE"] = "1"  # Our jobs set it, so the peer gets it too.
    precisions = ("fp32",) if is_emulated("bf16", torch.device("cpu")) else ("fp32", "bf16")
    for precision in precisions:
        seconds, memory = isolated(time_ours, folder, bundle_path, test, precision)
        peer_seconds, _ = isolated(time_transformers, folder, bundle_path, test, precision)
        work = f"cycling: an update in {precision}, over transformers'"
        yield Result(work, seconds / peer_seconds, f"times {peer_seconds:.1f} s", "<= 1", memory)
