"""Examples as padded tensors of token ids, with the tokens that a finding should point at."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor

from spa_nmt.training.reviewer.examples import SOUND, Example

MOST_TOKENS = 128
UNKNOWN = -1  # the label of a token of which we do not know whether it is at fault


class Batch(NamedTuple):
    """Each is [2, pairs, tokens], with the sources first."""

    places: Tensor  # in the vocabulary
    real: Tensor
    token_labels: Tensor


class Tokenized:
    """All examples' tokens, end to end."""

    def __init__(self, examples: Sequence[Example], tokenizer: Tokenizer) -> None:
        texts = list(
            {text: None for example in examples for text in (*example[1:3], *example.mended)}
        )
        ids_of = {}
        for start in range(0, len(texts), 10_000):
            some_texts = texts[start : start + 10_000]
            for text, encoding in zip(some_texts, tokenizer.encode_batch(some_texts), strict=True):
                ids_of[text] = encoding.ids[:MOST_TOKENS]
        sides = [ids_of[text] for example in examples for text in example[1:3]]
        labels = [
            _token_labels(example.kind, ids_of[text], ids_of[mended] if mended else None)
            for example in examples
            for text, mended in zip(example[1:3], example.mended, strict=True)
        ]
        ids = np.fromiter(chain.from_iterable(sides), np.int32)
        vocabulary, self._places = np.unique(ids, return_inverse=True)
        self.vocabulary: list[int] = vocabulary.tolist()
        self._labels = np.fromiter(chain.from_iterable(labels), np.int8)
        lengths = np.array(list(map(len, sides)))
        self.lengths = lengths.reshape(-1, 2).T  # [2, examples]
        self._starts = (lengths.cumsum() - lengths).reshape(-1, 2).T

    def batch(self, chosen: np.ndarray, device: str) -> Batch:
        lengths = self.lengths[:, chosen, None]
        steps = np.arange(lengths.max())
        real = steps < lengths
        positions = (self._starts[:, chosen, None] + steps) * real
        labels = np.where(real, self._labels[positions], UNKNOWN)
        arrays = (self._places[positions], real, labels)
        return Batch(*(torch.from_numpy(array).to(device, non_blocking=True) for array in arrays))


def _token_labels(kind: str, ids: list[int], mended_ids: list[int] | None) -> list[int]:
    if kind == SOUND:
        return [0] * len(ids)
    if mended_ids is None:
        return [UNKNOWN] * len(ids)
    if set(ids) <= set(mended_ids):  # something was cut, and any token may show the gap
        return [UNKNOWN] * len(ids)
    return [int(token not in mended_ids) for token in ids]


def by_length(ordered: np.ndarray, lengths: np.ndarray, most_tokens: int) -> Iterator[np.ndarray]:
    """Cuts examples that are nearly in order of length into batches of so many padded tokens."""
    start = 0
    longest = 0
    for stop, length in enumerate(lengths[ordered].tolist()):
        if 2 * max(longest, length) * (stop + 1 - start) > most_tokens and stop > start:
            yield ordered[start:stop]
            start = stop
            longest = 0
        longest = max(longest, length)
    yield ordered[start:]
