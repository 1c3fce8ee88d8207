"""The decoder's keys and values during a beam search.

A sentence's beams share one growing list of keys and values, and a mask says which entries are each beam's
ancestors. So reordering the beams moves that mask and nothing else.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from spa_nmt.models.network import Memory

_FIRST_STEPS = 32
# Takes a layer's index and its new keys and values, and gives all of its keys and values so far.
History = Callable[[int, Tensor, Tensor], tuple[Tensor, Tensor]]


class BeamCache:
    def __init__(self, decode: Callable[..., Tensor], memory: Memory, beam: int) -> None:
        self._decode, self._memory, self._beam = decode, memory, beam
        self._layers = [
            x.new_empty(*x.shape[:3], _FIRST_STEPS * beam, x.shape[4]) for x in memory.keys_values
        ]
        self._own = memory.mask.new_full((beam, beam), -torch.inf).fill_diagonal_(0)
        self._ancestors = memory.mask.new_empty(len(memory.mask), beam, 0)  # [B, K, steps * K]

    def step(self, tokens: Tensor) -> Tensor:
        used = self._ancestors.shape[2]
        end, position = used + self._beam, used // self._beam
        self._ancestors = torch.cat([self._ancestors, self._own.expand(len(tokens), -1, -1)], 2)
        if end > self._layers[0].shape[3]:
            self._layers = [functional.pad(layer, (0, 0, 0, used)) for layer in self._layers]

        def history(index: int, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
            layer = self._layers[index]  # [2, B, H, capacity, d / H]
            layer[0, :, :, used:end], layer[1, :, :, used:end] = keys, values
            return layer[0, :, :, :end], layer[1, :, :, :end]

        mask, memory = self._ancestors[:, None, : tokens.shape[1]], self._memory
        return self._decode(
            tokens, slice(position, position + 1), mask, memory.dropout, memory, history
        )

    def reorder(self, parents: Tensor) -> None:
        self._ancestors = self._ancestors.gather(1, parents[..., None].expand_as(self._ancestors))

    def keep(self, rows: Tensor) -> None:
        self._memory, self._ancestors = self._memory.keep(rows), self._ancestors[rows]
        self._layers = [layer[:, rows] for layer in self._layers]
