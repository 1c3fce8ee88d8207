"""One shard of the teachers' top-k predictions."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
import torch

from spa_nmt.backends.batching import length_batches
from spa_nmt.common.artefacts import split_prefix
from spa_nmt.common.files import value_hash
from spa_nmt.common.progress import Ticker
from spa_nmt.data.binarised import Binarised
from spa_nmt.kernels.tensors import chunk_rows, device_clock, spans
from spa_nmt.models.checkpoint import load_checkpoint
from spa_nmt.models.network import Network
from spa_nmt.pipeline.plan.graph import FINGERPRINT
from spa_nmt.pipeline.stages.devices import device_name, job_device
from spa_nmt.pipeline.stages.task import Result, Task
from spa_nmt.students.store.layout import FILE, Identity, record_type
from spa_nmt.students.store.writer import top_predictions, write_shard
from spa_nmt.text.tokenizer import SIDES

BATCH_TOKENS = {"cpu": 2048, "cuda": 16384}


def store_identity(task: Task) -> Identity:
    corpus = task.result(task["corpus"])
    teachers = [[ref.rpartition("/")[2], task.fingerprint(ref)] for ref in task["teachers"]]
    return Identity(corpus["corpus_hash"], corpus["dictionary_hash"], value_hash(teachers))


@torch.inference_mode()
def predict(
    teachers: Sequence[Network],
    sources: list[list[int]],
    targets: list[list[int]],
    record: np.dtype,
) -> np.ndarray:
    """The records of a batch's target tokens, end to end."""
    device = teachers[0].device
    records = np.empty(sum(map(len, targets)), record)
    padded = teachers[0].pad(sources), teachers[0].pad(targets)
    for member, teacher in enumerate(teachers):
        states = teacher.force(teacher.encode(padded[0]), padded[1])
        for rows in spans(len(states), chunk_rows(teacher.vocabulary_size, device)):
            parts = top_predictions(teacher.logits(states[rows]), record["ids"].shape[1])
            for name, values in zip(("ids", "log_probs", "rest"), parts, strict=True):
                records[name][rows, member] = values.cpu().numpy()
    return records


def store(task: Task) -> Result:
    device = job_device(task)
    teachers = [load_checkpoint(task.path(ref)).network(device) for ref in task["teachers"]]
    sources, targets = (
        Binarised(task.path(task["corpus"]) / split_prefix("train", side)) for side in SIDES
    )
    (index, shards), size = task["shard"], teachers[0].vocabulary_size
    first, last = (len(targets) * n // shards for n in (index, index + 1))
    record = record_type(len(teachers), min(task["k"], size - 1), size)
    identity, sizes = store_identity(task), targets.sizes[first:last]
    started, tick, done = device_clock(device), Ticker(), 0
    with write_shard(task.folder / FILE, identity, first, sizes, record, size) as write:
        for batch in length_batches(
            np.maximum(sizes, sources.sizes[first:last]), BATCH_TOKENS[device.type]
        ):
            ids = [first + place for place in batch]
            write(
                ids, predict(teachers, [sources[n] for n in ids], [targets[n] for n in ids], record)
            )
            done += len(ids)
            tick(f"{task.job.label}: {done:,} of {last - first:,} sentences")
    own = {
        task.job.name: {"seconds": device_clock(device) - started, "devices": [device_name(device)]}
    }
    # The fingerprint ignores the bytes: a store that was deleted for space and made again retrains no student.
    return {"spent": task.spent(task["teachers"]) | own, FINGERPRINT: value_hash(asdict(identity))}
