"""Turns logits into the store's records, and writes one shard of them."""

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

# It is given some sentences' ids, and the records of their tokens end to end.
WriteSentences = Callable[[Sequence[int], np.ndarray], None]


def top_predictions(logits: Tensor, k: int) -> tuple[Tensor, Tensor, Tensor]:
    """Returns the [n, k] likeliest ids, their log-probabilities, and the [n] log of the rest.

    The rest is a logsumexp over the other classes, because 1 minus a sum would round to zero.
    `logits` is overwritten.
    """
    positions, vocabulary_size = logits.shape
    top, ids = top_k(logits, k)
    logits.scatter_(1, ids, -torch.inf)
    blocks = spans(positions, block_rows(vocabulary_size, logits.device))
    rest = torch.cat([logits[rows].logsumexp(-1) for rows in blocks])
    total = torch.logaddexp(top.logsumexp(-1), rest)
    log_probs = (top - total[:, None]).clamp_min(LOG_PROB_FLOOR)
    log_rest = (rest - total).clamp_min(LOG_PROB_FLOOR)
    return ids, log_probs, log_rest


@contextmanager
def write_shard(
    path: Path,
    identity: Identity,
    first: int,
    sizes: np.ndarray,
    record: np.dtype,
    vocabulary_size: int,
) -> Iterator[WriteSentences]:
    """Yields a function that writes sentences' records to the shard, in any order.

    The shard holds the sentences from `first` on, which have `sizes` target tokens. The file
    appears only once all of them are written.
    """
    offsets = np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])
    is_written = np.zeros(len(sizes), bool)
    attributes = {
        "version": VERSION,
        "first_sentence": first,
        "types": vocabulary_size,
        **asdict(identity),
    }
    with atomic(path) as partial:
        first_byte = _allocate(partial, attributes, offsets, record)
        with partial.open("r+b") as out:

            def write(sentences: Sequence[int], records: np.ndarray) -> None:
                start = 0
                for index in np.asarray(sentences) - first:
                    stop = start + sizes[index]
                    out.seek(first_byte + int(offsets[index]) * record.itemsize)
                    out.write(records[start:stop].tobytes())
                    is_written[index] = True
                    start = stop

            yield write
        if not is_written.all():
            raise RuntimeError(f"{path}: {(~is_written).sum()} sentences were never written")


def _allocate(
    path: Path, attributes: dict[str, object], offsets: np.ndarray, record: np.dtype
) -> int:
    """Creates a shard with room for its records, and returns the byte at which they start."""
    # HDF5's own locks fail on many cluster file systems, and one job alone writes this file.
    with h5py.File(path, "w", locking=False) as file:
        file.attrs.update(attributes)
        file[OFFSETS] = offsets
        properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        properties.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
        records = file.create_dataset(
            RECORDS, (offsets[-1],), record, dcpl=properties, fill_time="never"
        )
        return records.id.get_offset()
