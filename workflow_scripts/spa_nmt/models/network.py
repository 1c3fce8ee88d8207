"""The interface of a network: all that searching, scoring and teaching know of a model.

In shapes, B is the number of sentences, K of beams, S and T of source and target positions, and V
of target classes; d is the width of a state. Sentences are padded on the right.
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


def with_prefix(prefix: tuple[int, ...], tokens: Tensor) -> Tensor:
    """Puts the same ids before each row of [B, T] tokens."""
    return torch.cat([tokens.new_tensor(prefix).expand(len(tokens), -1), tokens], 1)


@dataclass
class Memory:
    """A batch of sources as a network has read them.

    Each network subclasses this with what it needs to go on, and nothing else looks at that part.
    It may hold an encoder's output or, in a network without an encoder, the cache of a prompt. The
    two fields here describe the sources for decode records, and a search reads neither.
    """

    mean: Tensor  # [B, d] in fp32, the mean of each sentence's states
    states: Tensor  # [B, S, d], one for each source token, and none for the model's prefix


class Steps(Protocol):
    """A search in progress, which keeps whatever the network must remember between steps."""

    def step(self, tokens: Tensor) -> Tensor:
        """Takes each beam's latest token, [B, K], and returns the [B, K, d] states that follow.

        While a sentence's beams are all alike, [B, 1] tokens may stand for them.
        """

    def reorder(self, parents: Tensor) -> None:
        """Makes beam k of sentence b continue what was beam `parents[b, k]`."""

    def keep(self, rows: Tensor) -> None:
        """Keeps the sentences with these indices, and drops the others."""


class Network(ABC):
    """A model that reads a source, and then predicts a target one token at a time."""

    device: torch.device
    special: SpecialIds
    vocabulary_size: int  # of the target
    max_source: int  # tokens, not counting the model's own prefix
    max_target: int
    has_dropout: bool
    has_scale: bool  # whether it has a student's scale head

    def pad(self, sentences: Sequence[Sequence[int]]) -> Tensor:
        """Returns the sentences as one tensor on the network's device."""
        longest = max(map(len, sentences))
        padded = [[*ids, *[self.special.pad] * (longest - len(ids))] for ids in sentences]
        return torch.tensor(padded, device=self.device)

    @abstractmethod
    def search_bytes(self, source: int, steps: int, beam: int) -> int:
        """Returns the most memory that one sentence's search takes, for `source` source tokens."""

    @abstractmethod
    def encode(self, sources: Tensor, dropout: Dropout | None = None) -> Memory:
        """Reads [B, S] sources. The dropout also applies to all that is done with the memory."""

    @abstractmethod
    def begin(self, memory: Memory, beam: int) -> Steps:
        """Starts a search, whose first step takes the last token of `special.target_start`."""

    @abstractmethod
    def force(self, memory: Memory, targets: Tensor) -> Tensor:
        """Returns the states that predict [B, T] targets: [n, d], end to end, without padding."""

    @abstractmethod
    def embeddings(self, ids: Tensor) -> Tensor:
        """Returns the [n, d] embeddings of n target tokens."""

    @abstractmethod
    def logits(self, states: Tensor) -> Tensor:
        """Returns the [n, V] logits of [n, d] states, in fp32."""

    @abstractmethod
    def raw_scale(self, states: Tensor) -> Tensor | None:
        """Returns the scale head's [n, V] outputs in fp32, or None if there is no such head."""
