"""Times the writing and the reading of the store of teachers' predictions."""

import os
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch

from base_files import BATCH_TOKENS, IDENTITY, random_store
from base_model import LENGTH, TOP_K, TYPES, sentences
from measure import Result, fastest, isolated
from spa_nmt.kernels.tensors import chunk_rows
from spa_nmt.models.checkpoint import load_checkpoint
from spa_nmt.pipeline.stages.storing import predict
from spa_nmt.students.store.layout import record_type
from spa_nmt.students.store.reader import Store
from spa_nmt.students.store.writer import write_shard

WRITTEN_AT_ONCE = 64  # sentences
WARM_PASSES = 3  # Linux may drop pages that were read only once, so the first is not always warm.
MEMBERS = 5
STORED_SENTENCES = 115_000  # They take 2.1 GB.


def time_writing(folder: Path, batches: int, repeats: int) -> tuple[float, float]:
    """Returns one batch's seconds in the teacher's bare forward pass, and in being stored."""
    device = torch.device("cpu")
    teacher = load_checkpoint(folder / "categorical.pt").network(device)
    ids = sentences(WRITTEN_AT_ONCE)
    record = record_type(1, TOP_K, TYPES)
    lengths = np.full(batches * WRITTEN_AT_ONCE, LENGTH)

    @torch.inference_mode()
    def forward() -> None:
        states = teacher.force(teacher.encode(torch.tensor(ids)), torch.tensor(ids))
        for chunk in states.split(chunk_rows(TYPES, device)):
            teacher.logits(chunk)

    def store() -> None:
        with write_shard(folder / "written.h5", IDENTITY, 0, lengths, record, TYPES) as write:
            for first in range(0, len(lengths), WRITTEN_AT_ONCE):
                write(range(first, first + WRITTEN_AT_ONCE), predict([teacher], ids, ids, record))

    return fastest(forward, repeats), fastest(store, repeats) / batches


def _read_calls() -> int:
    """Returns how many times this process has asked Linux to read."""
    return int(Path("/proc/self/io").read_text().split("syscr:")[1].split()[0])


def time_reading(path: Path, count: int) -> tuple[float, float, float]:
    """Reads shuffled batches.

    It returns the tokens a second from a cold cache, the tokens a CPU-second from a warm one, and
    the system's reads for each sentence.
    """
    store = Store([path], IDENTITY, count)
    shuffled = np.random.default_rng(0).permutation(count)
    all_batches = np.array_split(shuffled, count * LENGTH // BATCH_TOKENS)
    cold_batches = all_batches[: len(all_batches) // 10]

    def read(batches: list[np.ndarray]) -> None:
        for batch in batches:
            store.read(batch)

    with path.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        cold_seconds = fastest(partial(read, cold_batches), 1, time.perf_counter)
        while file.read(1 << 22):  # This warms the cache.
            pass
    calls_before = _read_calls()
    warm_seconds = fastest(partial(read, all_batches), WARM_PASSES)
    calls = (_read_calls() - calls_before) / (WARM_PASSES * count)
    cold_tokens = sum(map(len, cold_batches)) * LENGTH
    return cold_tokens / cold_seconds, count * LENGTH / warm_seconds, calls


def run(folder: Path) -> Iterator[Result]:
    (forward, storing), memory = isolated(time_writing, folder, 1, 3)
    work = "store: writing, over the bare forward pass"
    yield Result(work, storing / forward, "times", "<= 1.2", memory)
    _, larger_memory = isolated(time_writing, folder, 10, 1)
    work = "store: writing memory, ten times the size"
    yield Result(work, larger_memory / memory, "times", "<= 1.1")

    path = folder / "store.h5"
    random_store(path, STORED_SENTENCES // 10, MEMBERS)
    _, smaller_memory = isolated(time_reading, path, STORED_SENTENCES // 10)
    random_store(path, STORED_SENTENCES, MEMBERS)
    size = path.stat().st_size / (STORED_SENTENCES * LENGTH * MEMBERS)
    yield Result("store: size", size, "bytes a token and member", f"<= {4 * TOP_K + 8}")
    (cold, warm, calls), memory = isolated(time_reading, path, STORED_SENTENCES)
    yield Result("store: reading, warm", warm / 1e6, "million tokens a CPU-second", ">= 2", memory)
    yield Result("store: reading, cold", cold / 1e6, "million tokens a second")
    yield Result("store: reads", round(calls, 3), "a sentence", "<= 1")
    work = "store: reading memory, ten times the size"
    yield Result(work, memory / smaller_memory, "times", "<= 1.1")
    path.unlink()
