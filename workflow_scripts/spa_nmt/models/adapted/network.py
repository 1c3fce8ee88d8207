"""What language models and adapted encoder-decoders have in common as a `Network`."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from spa_nmt.models.adapted.base import Base
from spa_nmt.models.adapted.description import SCALE_DOWN, Adapted
from spa_nmt.models.architecture import SCALE_HEAD
from spa_nmt.models.network import Network
from spa_nmt.text.tokenizer import SpecialIds

# A pass holds a few of a layer's activations at once, the widest four times the width of a state.
_ACTIVATIONS_PER_UNIT = 16


class AdaptedNetwork(Network):
    """A base as one member uses it: with its `adapter`, and the weights of its `scale_head`."""

    has_dropout = False
    is_frozen = True  # Only then may anything that the adapter has computed be kept.
    is_training = False  # which turns on the dropout of the base and of the adapter

    def __init__(
        self,
        base: Base,
        adapter: str | None,
        scale_head: Mapping[str, Tensor],
        architecture: Adapted,
        special: SpecialIds,
        device: torch.device,
    ) -> None:
        self.base = base
        self.special = special
        self.device = device
        self.max_source = architecture.max_source_positions
        self.max_target = architecture.max_target_positions
        self.vocabulary_size = len(base.output.weight)
        self.has_scale = bool(scale_head)
        # A cache lets a prompt's start be read once, but training may need the memory instead.
        self.uses_cache = architecture.uses_cache
        self._adapter = adapter
        self._scale_head = scale_head
        self._dim = architecture.decoder_embed_dim

    def run(self, **inputs: Any) -> Tensor:
        """Runs the base with this member's adapter, and returns [B, T, d] states."""
        self.base.use(self._adapter, self.is_training)
        return self.base.states(**inputs)

    def search_bytes(self, source: int, steps: int, beam: int) -> int:
        config = self.base.config
        tokens = len(self.special.source_prefix) + source + len(self.special.target_start) + steps
        heads = getattr(config, "num_attention_heads", 1)
        width = self._dim * (getattr(config, "num_key_value_heads", None) or heads) // heads
        keys_values = 2 * getattr(config, "num_hidden_layers", 1) * width * tokens
        activations = (_ACTIVATIONS_PER_UNIT * self._dim + heads * tokens) * tokens
        return beam * (keys_values + activations) * self.base.dtype.itemsize

    def embeddings(self, ids: Tensor) -> Tensor:
        return self.base.output.weight[ids]

    def logits(self, states: Tensor) -> Tensor:
        return self.base.logits(states)

    def raw_scale(self, states: Tensor) -> Tensor | None:
        if not self.has_scale:
            return None
        head = self._scale_head
        narrow = functional.linear(states.float(), head[SCALE_DOWN])
        return functional.linear(narrow, head[f"{SCALE_HEAD}.weight"], head[f"{SCALE_HEAD}.bias"])


def masked_mean(states: Tensor, is_real: Tensor) -> Tensor:
    """Returns the [B, d] means in fp32 of those [B, S, d] states that are not padding."""
    total = states.float().masked_fill(~is_real[..., None], 0).sum(1)
    return total / is_real.sum(1, keepdim=True)


class RowSteps(ABC):
    """A search whose beams are the rows of a batch: beam k of sentence b is row b * K + k.

    The states of the first step are known beforehand, from the pass that read the prompt.
    """

    def __init__(self, first_states: Tensor, beam: int) -> None:
        self._first_states: Tensor | None = first_states  # [B, d]
        self._beam = beam
        self._beams = torch.arange(beam, device=first_states.device)
        if beam > 1:
            sentences = torch.arange(len(first_states), device=first_states.device)
            self._select(sentences.repeat_interleave(beam))

    @abstractmethod
    def _advance(self, tokens: Tensor) -> Tensor:
        """Takes each row's latest token, [n, 1], and returns the [n, d] states that follow."""

    @abstractmethod
    def _select(self, rows: Tensor) -> None:
        """Makes the batch consist of these rows."""

    def step(self, tokens: Tensor) -> Tensor:
        sentences, beams = tokens.shape
        if self._first_states is not None:
            states, self._first_states = self._first_states, None
            return states[:, None].expand(-1, beams, -1)
        states = self._advance(tokens.expand(-1, self._beam).reshape(-1, 1))
        return states.view(sentences, self._beam, -1)[:, :beams]

    def reorder(self, parents: Tensor) -> None:
        if self._beam > 1:
            first_rows = torch.arange(len(parents), device=parents.device) * self._beam
            self._select((first_rows[:, None] + parents).flatten())

    def keep(self, rows: Tensor) -> None:
        if self._first_states is not None:
            self._first_states = self._first_states[rows]
        self._select((rows[:, None] * self._beam + self._beams).flatten())
