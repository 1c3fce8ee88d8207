"""The network interface: all that search, scoring and teaching know of a model.

B is sentences, K beams, S and T positions, H heads. Sentences are padded on the right.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from spa_nmt.models.dropout import Dropout
from spa_nmt.text.tokenizer import SpecialIds

Weights = dict[str, Tensor]


@dataclass
class Memory:
    """An encoded batch, as the decoder reads it."""

    mean: Tensor  # [B, d], the mean encoder state
    keys_values: list[Tensor]  # for each layer [2, B, H, S, d / H]
    mask: Tensor  # [B, 1, 1, S], 0 or -inf
    dropout: Dropout | None
    states: Tensor | None = None  # [B, S, d], without the prefix; a search drops them

    def keep(self, rows: Tensor) -> "Memory":
        layers = [layer[:, rows] for layer in self.keys_values]
        return Memory(
            self.mean[rows], layers, self.mask[rows], self.dropout and self.dropout.keep(rows)
        )


class Steps(Protocol):
    """A decoder's cache during a search."""

    def step(self, tokens: Tensor) -> Tensor:
        """[B, K] latest tokens -> [B, K, d] states. While the beams are all alike, [B, 1] will do for them."""

    def reorder(self, parents: Tensor) -> None:
        """Beam k of sentence b now continues beam parents[b, k]."""

    def keep(self, rows: Tensor) -> None:
        """Drops the other sentences."""


class Network(ABC):
    device: torch.device
    special: SpecialIds
    vocabulary_size: int  # of the target
    max_source: int  # tokens, without the prefixes
    max_target: int
    has_dropout: bool
    has_scale: bool

    def pad(self, sentences: Sequence[Sequence[int]]) -> Tensor:
        longest = max(map(len, sentences))
        padded = [[*ids, *[self.special.pad] * (longest - len(ids))] for ids in sentences]
        return torch.tensor(padded, device=self.device)

    @abstractmethod
    def search_bytes(self, source: int, steps: int, beam: int) -> int:
        """The most memory that the cache of one sentence with so many tokens takes."""

    @abstractmethod
    def encode(self, sources: Tensor, dropout: Dropout | None = None) -> Memory: ...

    @abstractmethod
    def begin(self, memory: Memory, beam: int) -> Steps:
        """A cache whose first step takes the last token of `special.target_start`."""

    @abstractmethod
    def force(self, memory: Memory, targets: Tensor) -> Tensor:
        """The state that predicts each real token of [B, T] targets, end to end: [n, d]."""

    @abstractmethod
    def embeddings(self, ids: Tensor) -> Tensor:
        """Of target tokens, [n] -> [n, d]."""

    @abstractmethod
    def logits(self, states: Tensor) -> Tensor:
        """[n, d] -> [n, V], in fp32."""

    @abstractmethod
    def raw_scale(self, states: Tensor) -> Tensor | None:
        """The same from a student's scale head, if it has one."""
