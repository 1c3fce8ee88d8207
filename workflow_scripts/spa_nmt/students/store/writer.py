"""Writing one shard of the store."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import h5py
import numpy as np
import torch
from torch import Tensor

from spa_nmt.common.files import atomic
from spa_nmt.kernels.tensors import block_rows, spans, top_k
from spa_nmt.students.store.layout import OFFSETS, RECORDS, VERSION, Identity

LOG_PROB_FLOOR = -60.0  # keeps a probability of zero finite in every loss


def top_predictions(logits: Tensor, k: int) -> tuple[Tensor, Tensor, Tensor]:
    """Ids and log-probabilities [n, k], and the log of the remaining mass [n]. Overwrites `logits`.

    The remainder is a logsumexp over the other classes: 1 minus a sum would round to zero.
    """
    top, ids = top_k(logits, k)
    logits.scatter_(1, ids, -torch.inf)
    blocks = spans(len(logits), block_rows(logits.shape[1], logits.device))
    rest = torch.cat([logits[rows].logsumexp(-1) for rows in blocks])
    total = torch.logaddexp(top.logsumexp(-1), rest)
    return (
        ids,
        (top - total[:, None]).clamp_min(LOG_PROB_FLOOR),
        (rest - total).clamp_min(LOG_PROB_FLOOR),
    )


@contextmanager
def write_shard(
    path: Path,
    identity: Identity,
    first: int,
    sizes: np.ndarray,
    record: np.dtype,
    vocabulary_size: int,
) -> Iterator[Callable[[Sequence[int], np.ndarray], None]]:
    """Yields `write(sentence_ids, records)`, for sentences `first` onwards, which have `sizes` target tokens."""
    offsets = np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])
    written = np.zeros(len(sizes), bool)
    with atomic(path) as partial:
        # HDF5's own locks fail on many cluster file systems, and one job alone writes this file.
        with h5py.File(partial, "w", locking=False) as file:
            file.attrs.update(
                version=VERSION, first_sentence=first, types=vocabulary_size, **asdict(identity)
            )
            file[OFFSETS] = offsets
            plan = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
            plan.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
            records = file.create_dataset(
                RECORDS, (offsets[-1],), record, dcpl=plan, fill_time="never"
            )
            start = records.id.get_offset()
        with partial.open("r+b") as out:

            def write(sentences: Sequence[int], batch: np.ndarray) -> None:
                position = 0
                for index in np.asarray(sentences) - first:
                    out.seek(start + int(offsets[index]) * record.itemsize, os.SEEK_SET)
                    out.write(batch[position : (position := position + sizes[index])].tobytes())
                    written[index] = True

            yield write
        if not written.all():
            raise RuntimeError(f"{path}: {(~written).sum()} sentences were never written")
