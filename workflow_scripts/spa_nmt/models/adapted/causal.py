"""A decoder-only language model as a `Network`.

It reads a prompt: the tokenizer's source prefix, the source, and its target start. The prefix is
the same for every sentence, so its keys and values are computed once. P is its length.
"""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from transformers.cache_utils import DynamicCache, DynamicLayer, DynamicSlidingWindowLayer

from spa_nmt.models.adapted.network import AdaptedNetwork, RowSteps, masked_mean
from spa_nmt.models.dropout import Dropout
from spa_nmt.models.network import Memory, Steps, with_prefix

# Each layer's keys and values for the prefix, both [heads, P, head size].
KeysValues = list[tuple[Tensor, Tensor]]


class Prompts(Memory):
    """A batch of sources in their prompts.

    They are read along with what follows them, by a search or a forced pass, which also leaves the
    sources' states here. Only if those are wanted without either do they take a pass of their own.
    """

    def __init__(self, network: "CausalNetwork", sources: Tensor) -> None:
        special = network.special
        self._network = network
        self.is_real = sources != special.pad  # [B, S]
        lengths = self.is_real.sum(1).tolist()
        # Each prompt after its prefix. A source's end token is no part of it, and is given the
        # state of the token that follows the source.
        self.rows = [
            [*ids[: length - 1], *special.target_start]
            for ids, length in zip(sources.tolist(), lengths, strict=True)
        ]

    @cached_property
    def states(self) -> Tensor:
        return self._network.read_after_prefix(self.rows)[:, : self.is_real.shape[1]]

    @cached_property
    def mean(self) -> Tensor:
        return masked_mean(self.states, self.is_real)


class CausalNetwork(AdaptedNetwork):
    _prefix: KeysValues | None = None

    def encode(self, sources: Tensor, dropout: Dropout | None = None) -> Memory:
        assert dropout is None
        return Prompts(self, sources)

    def force(self, memory: Memory, targets: Tensor) -> Tensor:
        assert isinstance(memory, Prompts)
        is_real = targets != self.special.pad
        lengths = is_real.sum(1).tolist()
        rows = [
            [*prompt, *ids[: length - 1]]
            for prompt, ids, length in zip(memory.rows, targets.tolist(), lengths, strict=True)
        ]
        states = self.read_after_prefix(rows)
        memory.states = states[:, : memory.is_real.shape[1]].detach()
        sentences, places = is_real.nonzero(as_tuple=True)
        last_of_prompts = sentences.new_tensor([len(prompt) - 1 for prompt in memory.rows])
        return states[sentences, last_of_prompts[sentences] + places]

    def begin(self, memory: Memory, beam: int) -> Steps:
        assert isinstance(memory, Prompts)
        if self.uses_cache:
            return self._begin_with_cache(memory, beam)
        return _StepsWithoutCache(self, memory, beam)

    def read_after_prefix(self, rows: list[list[int]]) -> Tensor:
        """Returns the [B, T, d] states of texts that each follow the prefix.

        They are padded on the right, which no earlier token sees, so there is no need for a mask.
        """
        tokens = self.pad(rows).clamp_min(0)
        prefix = self.special.source_prefix
        if self._shares_prefix:
            places = torch.arange(len(prefix), device=self.device)
            cache = self._cache_of_prefix(places.expand(len(rows), -1))
            return self.run(input_ids=tokens, cache=cache, use_cache=True)
        return self.run(input_ids=with_prefix(prefix, tokens), use_cache=False)[:, len(prefix) :]

    def _begin_with_cache(self, memory: Prompts, beam: int) -> Steps:
        """Lays the prompts out as transformers does: padded on the left, so that all end together.

        Padding after the prefix would be simpler, but a sliding window would count it. So a shorter
        prompt finds only the start of its prefix in the cache, and reads the rest of it again.
        """
        prefix = self.special.source_prefix
        longest = max(map(len, memory.rows))
        paddings = [longest - len(row) for row in memory.rows]
        padded = [
            [*[0] * padding, *prefix, *row]
            for padding, row in zip(paddings, memory.rows, strict=True)
        ]
        tokens = torch.tensor(padded, device=self.device)
        columns = torch.arange(tokens.shape[1], device=self.device)
        positions = columns - tokens.new_tensor(paddings)[:, None]
        mask = (positions >= 0).long()
        positions = positions.clamp_min(0)

        cached = len(prefix) if self._shares_prefix else 0
        cache = self._cache_of_prefix(positions[:, :cached]) if cached else self._new_cache()
        states = self.run(
            input_ids=tokens[:, cached:],
            attention_mask=mask,
            position_ids=positions[:, cached:],
            cache=cache,
            use_cache=True,
        )
        source_starts = tokens.new_tensor(paddings) + len(prefix) - cached
        places = source_starts[:, None] + columns[: memory.is_real.shape[1]]
        sentences = torch.arange(len(states), device=self.device)[:, None]
        memory.states = states[sentences, places.clamp_max(states.shape[1] - 1)]
        return _StepsWithCache(self, cache, mask, positions[:, -1:], states[:, -1], beam)

    # The prefix

    def _new_cache(self) -> Any:
        return DynamicCache(config=self.base.model.config)

    @property
    def _shares_prefix(self) -> bool:
        return self.uses_cache and bool(self.special.source_prefix) and self._has_only_attention

    @cached_property
    def _has_only_attention(self) -> bool:
        """Other layers, such as recurrent ones, keep a state that cannot be cut at any token."""
        kinds = {type(layer) for layer in self._new_cache().layers}
        return kinds <= {DynamicLayer, DynamicSlidingWindowLayer}

    def _cache_of_prefix(self, positions: Tensor) -> Any:
        """Returns a cache in which each row has the prefix's tokens at these [B, P] positions."""
        cache = self._new_cache()
        for layer, (keys, values) in enumerate(self._read_prefix()):
            cache.update(
                keys[:, positions].transpose(0, 1), values[:, positions].transpose(0, 1), layer
            )
        return cache

    def _read_prefix(self) -> KeysValues:
        if self._prefix is not None:
            return self._prefix
        cache = DynamicCache()  # Without a config it keeps what lies beyond a sliding window.
        tokens = torch.tensor([self.special.source_prefix], device=self.device)
        self.run(input_ids=tokens, cache=cache, use_cache=True)
        keys_values = [(layer.keys[0], layer.values[0]) for layer in cache.layers]
        if self.is_frozen:
            self._prefix = keys_values
        return keys_values


class _StepsWithCache(RowSteps):
    def __init__(
        self,
        network: CausalNetwork,
        cache: Any,
        mask: Tensor,
        last_positions: Tensor,
        first_states: Tensor,
        beam: int,
    ) -> None:
        self._network = network
        self._cache = cache
        self._mask = mask  # [n, tokens so far]
        self._positions = last_positions  # [n, 1]
        super().__init__(first_states, beam)

    def _advance(self, tokens: Tensor) -> Tensor:
        self._mask = torch.cat([self._mask, torch.ones_like(tokens)], 1)
        self._positions = self._positions + 1
        states = self._network.run(
            input_ids=tokens,
            attention_mask=self._mask,
            position_ids=self._positions,
            cache=self._cache,
            use_cache=True,
        )
        return states[:, 0]

    def _select(self, rows: Tensor) -> None:
        self._cache.reorder_cache(rows)
        self._mask = self._mask[rows]
        self._positions = self._positions[rows]


class _StepsWithoutCache(RowSteps):
    """Reads each text whole at every step. That is slow, but right for any causal model."""

    def __init__(self, network: CausalNetwork, memory: Prompts, beam: int) -> None:
        self._network = network
        self._rows = memory.rows
        super().__init__(self._last_states(), beam)

    def _last_states(self) -> Tensor:
        states = self._network.read_after_prefix(self._rows)
        return states[list(range(len(self._rows))), [len(row) - 1 for row in self._rows]]

    def _advance(self, tokens: Tensor) -> Tensor:
        self._rows = [row + token for row, token in zip(self._rows, tokens.tolist(), strict=True)]
        return self._last_states()

    def _select(self, rows: Tensor) -> None:
        self._rows = [self._rows[row] for row in rows.tolist()]
