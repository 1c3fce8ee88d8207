"""T5 and its gated relatives, such as mT5 and MADLAD, by how they differ from the transformer.

The residual stream is always in fp32, because its values pass the range of fp16.
"""

import math
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from spa_nmt.models.architecture import OUTPUT_WEIGHT, T5
from spa_nmt.models.cache import Pass
from spa_nmt.models.transformer import Transformer


def relative_buckets(gaps: Tensor, both_ways: bool, buckets: int, max_distance: int) -> Tensor:
    """Returns the bucket of each gap, which is a key's position less its query's.

    Each short distance has a bucket to itself, and longer ones share buckets that widen
    logarithmically. With `both_ways`, half of the buckets are for keys after the query.
    """
    if both_ways:
        buckets //= 2
        distances = gaps.abs()
        first_buckets = torch.where(gaps > 0, buckets, 0)
    else:
        distances = (-gaps).clamp_min(0)
        first_buckets = torch.zeros_like(gaps)
    exact = buckets // 2
    shares_of_reach = (distances.float() / exact).log() / math.log(max_distance / exact)
    far_buckets = (exact + (shares_of_reach * (buckets - exact)).long()).clamp_max(buckets - 1)
    return first_buckets + torch.where(distances < exact, distances, far_buckets)


class T5Network(Transformer):
    architecture: T5

    # The output's scale applies to the output layer alone, so a scale head sees ordinary states.

    def output_layer(self) -> tuple[Tensor, None]:
        return self._weights[OUTPUT_WEIGHT] * self.architecture.output_scale, None

    def logits(self, states: Tensor) -> Tensor:
        return super().logits(states * self.architecture.output_scale)

    def _run_stack(self, tokens: Tensor, this_pass: Pass) -> Tensor:
        with_biases = replace(this_pass, mask=self._biased_mask(this_pass))
        states = super()._run_stack(tokens, with_biases)
        return self._dropped(states, f"{this_pass.side}.output", this_pass)

    def _biased_mask(self, this_pass: Pass) -> Tensor:
        """Returns the pass's mask with each head's relative position biases added to it."""
        side = this_pass.side
        positions = this_pass.positions
        query_positions = torch.arange(positions.start, positions.stop, device=self.device)
        key_positions = torch.arange(positions.stop, device=self.device)
        if this_pass.mask is not None:  # A search has a key for each beam at each position.
            keys_per_position = this_pass.mask.shape[-1] // positions.stop
            key_positions = key_positions.repeat_interleave(keys_per_position)
        gaps = key_positions - query_positions[:, None]
        buckets = relative_buckets(
            gaps, side == "encoder", self.architecture.buckets, self.architecture.max_distance
        )
        biases = functional.embedding(buckets, self._weights[f"{side}.relative_bias.weight"])
        biases = biases.permute(2, 0, 1)[None]  # [1, H, queries, keys]
        if this_pass.mask is None:
            return biases.masked_fill(gaps > 0, -torch.inf).contiguous()
        return (biases + this_pass.mask).contiguous()

    def _embed(self, tokens: Tensor, this_pass: Pass) -> Tensor:
        table = self._weights[f"{this_pass.side}.embed_tokens.weight"]
        return functional.embedding(tokens, table).float()

    def _activations(self, layer: str, x: Tensor) -> Tensor:
        activations = super()._activations(layer, x)
        if not self.architecture.gated:
            return activations
        return activations.to(self._dtype_of("fc2")) * self._linear(f"{layer}.fc1_linear", x)

    def _dtype_of(self, name: str) -> torch.dtype:
        """Keeps the feed-forward layer's second product out of fp16, where it overflows first."""
        if self.dtype == torch.float16 and "fc2" in name:
            return torch.float32
        return self.dtype

    def _norm(self, name: str, x: Tensor) -> Tensor:
        """Applies an RMS norm, which has no bias and does not centre its input."""
        normed = x * (x.square().mean(-1, keepdim=True) + self.architecture.epsilon).rsqrt()
        return normed.to(self.dtype) * self._weights[f"{name}.weight"]
