"""Pairs of texts as the states of the encoder's lower layers, which the fit does not change."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from spa_nmt.common.progress import Ticker
from spa_nmt.review.encoder.sentences import SentenceEncoder
from spa_nmt.review.meaning.reading import MOST_TOKENS
from spa_nmt.training.reviewer.work import WorkFolder

UNKNOWN = -1  # the label of a token of which we do not know whether it is at fault
_TEXTS_A_FILE = 2000


class Batch(NamedTuple):
    """Some pairs. A text that several of them share is there once."""

    states: Tensor  # [tokens, width], the texts end to end
    texts: Tensor  # [texts, tokens of the longest], True as far as each text reaches
    # These three are [2, pairs, tokens of the longest], with the sources first.
    places: Tensor  # in `states`
    real: Tensor  # False at the padding
    token_labels: Tensor


class StateStore:
    """Gives the tokens and the states of texts, from an encoder of this depth."""

    def __init__(self, encoder: SentenceEncoder, depth: int, work: WorkFolder) -> None:
        self.encoder = encoder
        self.work = work
        self.identity = f"{encoder.identity} {depth}"
        self._ids: dict[str, list[int]] = {}

    def ids(self, text: str) -> list[int]:
        if text not in self._ids:
            self._ids[text] = self.encoder.encode(text).ids[:MOST_TOKENS]
        return self._ids[text]

    def states(self, texts: list[str]) -> np.ndarray:
        """Returns the texts' states end to end, in fp16."""
        tokens = sum(len(self.ids(text)) for text in texts)
        states = np.empty((tokens, self.encoder.weights.width), np.float16)
        filled = 0
        tick = Ticker()
        for start in range(0, len(texts), _TEXTS_A_FILE):
            block = self._block(texts[start : start + _TEXTS_A_FILE])
            states[filled : filled + len(block)] = block
            filled += len(block)
            tick(f"Encoded {filled:,} of {tokens:,} tokens")
        return states

    def _block(self, texts: list[str]) -> np.ndarray:
        def encode() -> np.ndarray:
            return np.concatenate(self.encoder.states(list(map(self.ids, texts))), dtype=np.float16)

        return self.work.array("states", [self.identity, texts], encode)


class Encoded:
    """The states of some pairs' distinct texts, and the labels of each pair's tokens."""

    def __init__(
        self,
        pairs: Sequence[tuple[str, str]],
        store: StateStore,
        labels: Sequence[tuple[list[int], list[int]]] | None = None,
    ) -> None:
        sides = list(chain.from_iterable(pairs))
        distinct = list(dict.fromkeys(sides))
        self._states = store.states(distinct)
        starts = accumulate((len(store.ids(text)) for text in distinct), initial=0)
        start_of = dict(zip(distinct, starts, strict=False))
        lengths = np.array([len(store.ids(text)) for text in sides])
        self._labels = np.full(lengths.sum(), UNKNOWN, np.int8)
        if labels is not None:
            self._labels[:] = list(chain.from_iterable(chain.from_iterable(labels)))
        self.lengths = lengths.reshape(-1, 2).T  # [2, pairs], as are the starts
        self._label_starts = (lengths.cumsum() - lengths).reshape(-1, 2).T
        self._state_starts = np.array([start_of[text] for text in sides]).reshape(-1, 2).T

    def __len__(self) -> int:
        return self.lengths.shape[1]

    def batch(self, chosen: np.ndarray) -> Batch:
        lengths = self.lengths[:, chosen]
        steps = np.arange(lengths.max())
        real = steps < lengths[..., None]
        label_places = (self._label_starts[:, chosen, None] + steps) * real
        labels = np.where(real, self._labels[label_places], UNKNOWN)

        stored_starts, first_sides, text_of_side = np.unique(
            self._state_starts[:, chosen].ravel(), return_index=True, return_inverse=True
        )
        text_lengths = lengths.ravel()[first_sides]
        texts = steps < text_lengths[:, None]
        states = self._states[(stored_starts[:, None] + steps)[texts]]
        starts = (text_lengths.cumsum() - text_lengths)[text_of_side].reshape(2, -1, 1)
        places = (starts + steps) * real
        return Batch(*map(torch.from_numpy, (states, texts, places, real, labels)))


def by_length(ordered: np.ndarray, lengths: np.ndarray, most_tokens: int) -> Iterator[np.ndarray]:
    """Cuts pairs that are nearly in order of length into batches of so many padded tokens."""
    start = 0
    longest = 0
    for stop, length in enumerate(lengths[ordered].tolist()):
        if 2 * max(longest, length) * (stop + 1 - start) > most_tokens and stop > start:
            yield ordered[start:stop]
            start = stop
            longest = 0
        longest = max(longest, length)
    yield ordered[start:]
