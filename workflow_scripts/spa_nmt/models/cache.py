"""The keys and values that a transformer's decoder attends to: the source's, and its own so far.

During a search, a sentence's beams share one growing list of keys and values, and a mask says which
entries are each beam's ancestors. So reordering the beams moves that mask and nothing else.

Shapes are as in network.py. H is the number of heads, and h the width of one.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from spa_nmt.models.dropout import Dropout
from spa_nmt.models.network import Memory

FIRST_STEPS = 32  # A new cache has room for so many steps, and doubles whenever it is full.

# Takes a layer's index and its new keys and values, and returns all of its keys and values so far.
History = Callable[[int, Tensor, Tensor], tuple[Tensor, Tensor]]


@dataclass
class EncodedSource:
    """What the decoder needs of a batch of sources."""

    keys_values: list[Tensor]  # for each layer, [2, B, H, S, h]
    mask: Tensor  # [B, 1, 1, S], 0 at a token and -inf at padding
    dropout: Dropout | None

    def keep(self, rows: Tensor) -> "EncodedSource":
        """Returns the same for the sentences with these indices."""
        keys_values = [layer[:, rows] for layer in self.keys_values]
        dropout = self.dropout.keep(rows) if self.dropout else None
        return EncodedSource(keys_values, self.mask[rows], dropout)


@dataclass
class EncoderMemory(Memory):
    source: EncodedSource


@dataclass
class Pass:
    """What all the layers share during one pass through the encoder or the decoder."""

    side: str  # "encoder" or "decoder"
    positions: slice  # of the tokens in their sentences
    mask: Tensor | None  # added to self-attention's scores; None means that it is causal
    dropout: Dropout | None
    source: EncodedSource | None = None  # in the decoder
    history: History | None = None  # during a search


class BeamCache:
    """A transformer's `Steps`."""

    def __init__(
        self, run_stack: Callable[[Tensor, Pass], Tensor], source: EncodedSource, beam: int
    ) -> None:
        self._run_stack = run_stack
        self._source = source
        self._beam = beam
        _, sentences, heads, _, head_size = source.keys_values[0].shape
        shape = (2, sentences, heads, FIRST_STEPS * beam, head_size)
        self._layers = [layer.new_empty(shape) for layer in source.keys_values]
        # Of the K entries that a step adds, each beam may attend to its own.
        self._step_mask = source.mask.new_full((beam, beam), -torch.inf).fill_diagonal_(0)
        self._ancestors = source.mask.new_empty(sentences, beam, 0)  # [B, K, steps * K]

    def step(self, tokens: Tensor) -> Tensor:
        sentences, distinct_beams = tokens.shape
        used = self._ancestors.shape[2]
        end = used + self._beam
        self._ancestors = torch.cat([self._ancestors, self._step_mask.expand(sentences, -1, -1)], 2)
        if end > self._layers[0].shape[3]:
            self._layers = [functional.pad(layer, (0, 0, 0, used)) for layer in self._layers]

        def history(index: int, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
            layer = self._layers[index]  # [2, B, H, capacity, h]
            layer[0, :, :, used:end] = keys
            layer[1, :, :, used:end] = values
            return layer[0, :, :, :end], layer[1, :, :, :end]

        position = used // self._beam
        this_pass = Pass(
            side="decoder",
            positions=slice(position, position + 1),
            mask=self._ancestors[:, None, :distinct_beams],
            dropout=self._source.dropout,
            source=self._source,
            history=history,
        )
        return self._run_stack(tokens, this_pass)

    def reorder(self, parents: Tensor) -> None:
        self._ancestors = self._ancestors.gather(1, parents[..., None].expand_as(self._ancestors))

    def keep(self, rows: Tensor) -> None:
        self._source = self._source.keep(rows)
        self._ancestors = self._ancestors[rows]
        self._layers = [layer[:, rows] for layer in self._layers]
