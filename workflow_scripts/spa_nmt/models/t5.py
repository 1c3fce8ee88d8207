"""T5 and its gated kin. The residual stream is always fp32, because its values pass fp16's range."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from spa_nmt.models.architecture import OUTPUT, T5
from spa_nmt.models.cache import History
from spa_nmt.models.dropout import Dropout
from spa_nmt.models.network import Memory
from spa_nmt.models.transformer import Transformer


def relative_buckets(gaps: Tensor, both_ways: bool, buckets: int, max_distance: int) -> Tensor:
    """For key minus query positions: a bucket for each small distance, then logarithmically wider ones."""
    buckets //= 1 + both_ways
    distance, exact = gaps.abs() if both_ways else (-gaps).clamp_min(0), buckets // 2
    far = (
        exact
        + (
            (distance.float() / exact).log() / math.log(max_distance / exact) * (buckets - exact)
        ).long()
    )
    return torch.where(
        distance < exact, distance, far.clamp_max(buckets - 1)
    ) + both_ways * buckets * (gaps > 0)


class T5Network(Transformer):
    architecture: T5
    attention_scale = 1.0

    def _dtype_of(self, name: str) -> torch.dtype:
        return torch.float32 if self.dtype == torch.float16 and "fc2" in name else self.dtype

    def _norm(self, name: str, x: Tensor) -> Tensor:
        normed = x * (x.square().mean(-1, keepdim=True) + self.architecture.epsilon).rsqrt()
        return normed.to(self.dtype) * self._weights[f"{name}.weight"]

    def _embed(
        self, side: str, tokens: Tensor, positions: slice, dropout: Dropout | None
    ) -> Tensor:
        x = functional.embedding(tokens, self._weights[f"{side}.embed_tokens.weight"]).float()
        return dropout(x, side, self.architecture.dropout, positions) if dropout else x

    def _inner(self, layer: str, x: Tensor) -> Tensor:
        inner = super()._inner(layer, x)
        return (
            inner.to(self._dtype_of("fc2")) * self._linear(f"{layer}.fc1_linear", x)
            if self.architecture.gated
            else inner
        )

    def _stack(
        self,
        tokens: Tensor,
        positions: slice,
        mask: Tensor | None,
        dropout: Dropout | None,
        memory: Memory | None = None,
        history: History | None = None,
    ) -> Tensor:
        settings, side = self.architecture, "decoder" if memory else "encoder"
        keys = torch.arange(positions.stop, device=self.device)
        if mask is not None:  # a search keeps a key for each beam at each position
            keys = keys.repeat_interleave(mask.shape[-1] // positions.stop)
        gaps = keys - torch.arange(positions.start, positions.stop, device=self.device)[:, None]
        buckets = relative_buckets(gaps, side == "encoder", settings.buckets, settings.max_distance)
        bias = functional.embedding(buckets, self._weights[f"{side}.relative_bias.weight"]).permute(
            2, 0, 1
        )[None]
        mask = bias.masked_fill(gaps > 0, -torch.inf) if mask is None else bias + mask
        states = super()._stack(tokens, positions, mask.contiguous(), dropout, memory, history)
        return dropout(states, f"{side}.output", settings.dropout, positions) if dropout else states

    @property
    def _output_scale(self) -> float:
        """Applied to the output layer alone, so that a scale head sees states of a usual size."""
        return self.architecture.decoder_embed_dim**-0.5 if self.architecture.scale_output else 1.0

    def output_layer(self) -> tuple[Tensor, None]:
        return self._weights[f"{OUTPUT}.weight"] * self._output_scale, None

    def logits(self, states: Tensor) -> Tensor:
        return super().logits(states * self._output_scale)
