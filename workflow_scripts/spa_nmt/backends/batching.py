"""Batches of sentences of similar length."""

from collections.abc import Iterator, Sequence

import numpy as np


def length_batches(
    lengths: Sequence[int] | np.ndarray, max_tokens: int, max_sentences: int = 1 << 20
) -> Iterator[list[int]]:
    """Places in `lengths`. A batch holds at most `max_tokens` with its padding, or one sentence."""
    batch: list[int] = []
    for place in np.argsort(lengths, kind="stable").tolist():
        if batch and (
            len(batch) == max_sentences or (len(batch) + 1) * lengths[place] > max_tokens
        ):
            yield batch
            batch = []
        batch.append(place)
    if batch:
        yield batch
