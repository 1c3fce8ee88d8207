"""An encoder-decoder that transformers runs, so that its adapters can share it."""

from dataclasses import dataclass

import torch
from torch import Tensor
from transformers.cache_utils import DynamicCache, EncoderDecoderCache
from transformers.modeling_outputs import BaseModelOutput

from spa_nmt.kernels import cuda
from spa_nmt.models.adapted.network import AdaptedNetwork, RowSteps, masked_mean
from spa_nmt.models.dropout import Dropout
from spa_nmt.models.network import Memory, Steps, with_prefix


@dataclass
class Encoded(Memory):
    output: Tensor  # the encoder's, with the model's prefix
    mask: Tensor  # 1 for a token of that, and 0 for padding


class EncoderDecoderNetwork(AdaptedNetwork):
    def encode(self, sources: Tensor, dropout: Dropout | None = None) -> Memory:
        assert dropout is None
        prefix = self.special.source_prefix
        tokens = with_prefix(prefix, sources)
        mask = (tokens != self.special.pad).long()
        self.base.use(self._adapter, self.is_training)
        with cuda.attention_for_any_shape(self.device):
            output = self.base.model.get_encoder()(input_ids=tokens, attention_mask=mask)[0]
        states = output[:, len(prefix) :].detach()
        return Encoded(masked_mean(states, sources != self.special.pad), states, output, mask)

    def decode(
        self, output: Tensor, mask: Tensor, tokens: Tensor, cache: EncoderDecoderCache | None = None
    ) -> Tensor:
        """Returns the decoder's [B, T, d] states for these tokens, after those in any cache."""
        return self.run(
            encoder_outputs=BaseModelOutput(output),
            attention_mask=mask,
            decoder_input_ids=tokens,
            cache=cache,
            use_cache=cache is not None,
        )

    def force(self, memory: Memory, targets: Tensor) -> Tensor:
        assert isinstance(memory, Encoded)
        inputs = with_prefix(self.special.target_start, targets[:, :-1])
        states = self.decode(memory.output, memory.mask, inputs)[:, -targets.shape[1] :]
        return states[targets != self.special.pad]

    def begin(self, memory: Memory, beam: int) -> Steps:
        assert isinstance(memory, Encoded)
        return _DecoderSteps(self, memory, beam)


class _DecoderSteps(RowSteps):
    def __init__(self, network: EncoderDecoderNetwork, memory: Encoded, beam: int) -> None:
        self._network = network
        self._output = memory.output
        self._mask = memory.mask
        self._cache = EncoderDecoderCache(DynamicCache(), DynamicCache())
        start = torch.tensor(network.special.target_start, device=network.device)
        super().__init__(self._advance(start.expand(len(memory.mask), -1)), beam)

    def _advance(self, tokens: Tensor) -> Tensor:
        return self._network.decode(self._output, self._mask, tokens, self._cache)[:, -1]

    def _select(self, rows: Tensor) -> None:
        self._cache.reorder_cache(rows)
        self._output = self._output[rows]
        self._mask = self._mask[rows]
