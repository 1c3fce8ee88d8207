"""Writing and reading the store."""

import os
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from measure import Result, fastest, isolated
from paper_size import BATCH_TOKENS, IDENTITY, LENGTH, TYPES, K, random_store, sentences
from spa_nmt.kernels.tensors import chunk_rows
from spa_nmt.models.checkpoint import load_checkpoint
from spa_nmt.pipeline.stages.storing import predict
from spa_nmt.students.store.layout import record_type
from spa_nmt.students.store.reader import Store
from spa_nmt.students.store.writer import write_shard

BATCH = 64
PASSES = (
    3  # the kernel may drop pages that were read only once, so the first pass is not always warm
)
SENTENCES = 115_000  # 2.1 GB with five members


def write(folder: Path, batches: int, repeats: int) -> tuple[float, float]:
    """Seconds of the teacher's forward pass for one batch, and of storing each."""
    checkpoint, device = load_checkpoint(folder / "categorical.pt"), torch.device("cpu")
    teacher, ids = checkpoint.network(device), sentences(BATCH)
    record, sizes = record_type(1, K, TYPES), np.full(batches * BATCH, LENGTH)

    @torch.inference_mode()
    def forward() -> None:
        for states in teacher.force(teacher.encode(torch.tensor(ids)), torch.tensor(ids)).split(
            chunk_rows(TYPES, device)
        ):
            teacher.logits(states)

    def store() -> None:
        with write_shard(folder / "written.h5", IDENTITY, 0, sizes, record, TYPES) as put:
            for first in range(0, len(sizes), BATCH):
                put(range(first, first + BATCH), predict([teacher], ids, ids, record))

    return fastest(forward, repeats), fastest(store, repeats) / batches


def _read_calls() -> int:
    return int(Path("/proc/self/io").read_text().split("syscr:")[1].split()[0])


def read(path: Path, count: int) -> tuple[float, float, float]:
    """Million tokens a second from a cold cache, and a CPU-second from a warm one; and reads a sentence."""
    store = Store([path], IDENTITY, count)
    batches = np.array_split(
        np.random.default_rng(0).permutation(count), count * LENGTH // BATCH_TOKENS
    )
    with path.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        some = batches[: len(batches) // 10]
        cold = sum(map(len, some)) / fastest(
            lambda: sum(len(store.read(batch)) for batch in some), 1, time.perf_counter
        )
        while file.read(1 << 22):
            pass
    calls = _read_calls()
    warm = count / fastest(lambda: sum(len(store.read(batch)) for batch in batches), PASSES)
    return cold * LENGTH / 1e6, warm * LENGTH / 1e6, (_read_calls() - calls) / (PASSES * count)


def run(folder: Path) -> Iterator[Result]:
    (forward, stored), memory = isolated(write, folder, 1, 3)
    yield Result(
        "store: writing, over the bare forward pass", stored / forward, "times", "<= 1.2", memory
    )
    yield Result(
        "store: writing memory, ten times the size",
        isolated(write, folder, 10, 1)[1] / memory,
        "times",
        "<= 1.1",
    )
    random_store(path := folder / "store.h5", SENTENCES // 10, 5)
    _, small_memory = isolated(read, path, SENTENCES // 10)
    random_store(path, SENTENCES, 5)
    yield Result(
        "store: size",
        path.stat().st_size / (SENTENCES * LENGTH * 5),
        "bytes a token and member",
        f"<= {4 * K + 8}",
    )
    (cold, warm, calls), memory = isolated(read, path, SENTENCES)
    yield Result("store: reading, warm", warm, "million tokens a CPU-second", ">= 2", memory)
    yield Result("store: reading, cold", cold, "million tokens a second")
    yield Result("store: reads", round(calls, 3), "a sentence", "<= 1")
    yield Result(
        "store: reading memory, ten times the size", memory / small_memory, "times", "<= 1.1"
    )
    path.unlink()
