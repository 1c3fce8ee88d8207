"""fairseq's transformer, as a `Network`."""

import math
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from spa_nmt.models.architecture import SCALE_HEAD, Architecture
from spa_nmt.models.cache import BeamCache, History
from spa_nmt.models.dropout import Dropout
from spa_nmt.models.linear import PRECISIONS, Linear, make_linear
from spa_nmt.models.network import Memory, Network, Weights
from spa_nmt.text.tokenizer import SpecialIds

_TANH_GELU = partial(functional.gelu, approximate="tanh")
_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu_,
    "gelu": functional.gelu,
    "gelu_accurate": _TANH_GELU,
    "gelu_fast": _TANH_GELU,
}


def sinusoids(count: int, dim: int) -> Tensor:
    half = dim // 2
    frequencies = torch.exp(torch.arange(half, dtype=torch.float) * -(math.log(10000) / (half - 1)))
    angles = torch.arange(count, dtype=torch.float)[:, None] * frequencies
    return functional.pad(torch.cat([angles.sin(), angles.cos()], 1), (0, dim % 2))


class Transformer(Network):
    def __init__(
        self, architecture: Architecture, weights: Weights, special: SpecialIds, device: torch.device, precision: str
    ) -> None:
        self.architecture, self.special, self.device, self.dtype = architecture, special, device, PRECISIONS[precision]
        self.max_source, self.max_target = architecture.max_source_positions, architecture.max_target_positions
        self.has_dropout = bool(architecture.dropout)
        self._precision = precision
        self._weights = {name: weight.to(device, self.dtype) for name, weight in weights.items()}
        self._weights |= {name: self._weights[twin] for name, twin in architecture.ties().items()}
        self._has_scale = f"{SCALE_HEAD}.weight" in weights
        self.vocabulary_size = len(self._weights["decoder.output_projection.weight"])
        self._linears: dict[str, Linear] = {}

    def _linear(self, name: str, x: Tensor, parts: str = "") -> Tensor:
        """The layer `name`; with `parts` such as "qkv", those projections of an attention as one layer."""
        if name + parts not in self._linears:
            names = [f"{name}.{part}_proj" for part in parts] or [name]
            weights = [self._weights.pop(f"{name}.weight") for name in names]
            biases = [self._weights.pop(f"{name}.bias") for name in names if f"{name}.bias" in self._weights]
            weight = torch.cat(weights) if len(weights) > 1 else weights[0]
            self._linears[name + parts] = make_linear(weight, torch.cat(biases) if biases else None, self._precision)
        return self._linears[name + parts](x)

    def _norm(self, name: str, x: Tensor) -> Tensor:
        """The layer norm `name`, if the architecture has it."""
        weight = self._weights.get(f"{name}.weight")
        return x if weight is None else functional.layer_norm(x, weight.shape, weight, self._weights[f"{name}.bias"])

    def _heads(self, side: str, x: Tensor, parts: int) -> Tensor:
        """[B, T, parts * d] -> [parts, B, H, T, d / H]."""
        return x.unflatten(2, (parts, self.architecture.of(side, "attention_heads"), -1)).permute(2, 0, 3, 1, 4)

    def _embed(self, side: str, tokens: Tensor, positions: slice, dropout: Dropout | None) -> Tensor:
        x = functional.embedding(tokens, self._weights[f"{side}.embed_tokens.weight"])
        if not self.architecture.no_scale_embedding:
            x *= math.sqrt(x.shape[-1])
        name, first, last = f"{side}.embed_positions.weight", positions.start + 2, positions.stop + 2
        if not self.architecture.of(side, "learned_pos") and len(self._weights.get(name, ())) < last:
            self._weights[name] = sinusoids(2 * last, x.shape[-1]).to(x)
        x = self._norm(f"{side}.layernorm_embedding", x.add_(self._weights[name][first:last]))
        return dropout(x, side, self.architecture.dropout, positions) if dropout else x

    def _stack(
        self,
        tokens: Tensor,
        positions: slice,
        mask: Tensor | None,
        dropout: Dropout | None,
        memory: Memory | None = None,
        history: History | None = None,
    ) -> Tensor:
        """The encoder, or with `memory` the decoder. With no `mask`, self-attention is causal."""
        settings, side = self.architecture, "decoder" if memory else "encoder"
        before = settings.of(side, "normalize_before")

        def attend(name: str, query: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None) -> Tensor:
            mixed = functional.scaled_dot_product_attention(query, keys, values, mask, is_causal=mask is None)
            return self._linear(f"{name}.out_proj", mixed.transpose(1, 2).flatten(2))

        def self_attention(index: int, name: str, x: Tensor) -> Tensor:
            query, keys, values = self._heads(side, self._linear(name, x, "qkv"), 3)
            keys, values = history(index, keys, values) if history else (keys, values)
            return attend(name, query, keys, values, mask)

        def source_attention(index: int, name: str, x: Tensor) -> Tensor:
            assert memory is not None
            keys, values = memory.keys_values[index]
            return attend(name, self._heads(side, self._linear(name, x, "q"), 1)[0], keys, values, memory.mask)

        def feed_forward(index: int, name: str, x: Tensor) -> Tensor:
            x = _ACTIVATIONS[settings.activation_fn](self._linear(f"{side}.layers.{index}.fc1", x))
            if dropout and settings.activation_dropout:
                x = dropout(x, f"{name}.activation", settings.activation_dropout, positions)
            return self._linear(f"{side}.layers.{index}.fc2", x)

        sublayers = {"self_attn": self_attention, "encoder_attn": source_attention, "final": feed_forward}
        if memory is None:
            del sublayers["encoder_attn"]
        x = self._embed(side, tokens, positions, dropout)
        for index in range(settings.of(side, "layers")):
            for kind, sublayer in sublayers.items():
                name = f"{side}.layers.{index}.{kind}"
                change = sublayer(index, name, self._norm(f"{name}_layer_norm", x) if before else x)
                x = (dropout(change, name, settings.dropout, positions) if dropout else change).add_(x)
                x = x if before else self._norm(f"{name}_layer_norm", x)
        return self._norm(f"{side}.layer_norm", x)

    def encode(self, sources: Tensor, dropout: Dropout | None = None) -> Memory:
        real = sources != self.special.pad  # [B, S]
        mask = torch.zeros_like(real, dtype=self.dtype).masked_fill_(~real, -torch.inf)[:, None, None]
        states = self._stack(sources, slice(0, sources.shape[1]), mask, dropout)
        layers = [
            self._heads("decoder", self._linear(f"decoder.layers.{index}.encoder_attn", states, "kv"), 2).contiguous()
            for index in range(self.architecture.decoder_layers)
        ]
        return Memory((states.float() * real[..., None]).sum(1) / real.sum(1, keepdim=True), layers, mask, dropout)

    def begin(self, memory: Memory, beam: int) -> BeamCache:
        return BeamCache(self._stack, memory, beam)

    def force(self, memory: Memory, targets: Tensor) -> Tensor:
        previous = functional.pad(targets[:, :-1], (1, 0), value=self.special.target_start[0])
        states = self._stack(previous, slice(0, targets.shape[1]), None, memory.dropout, memory)
        return states[targets != self.special.pad]

    def logits(self, states: Tensor) -> Tensor:
        return self._linear("decoder.output_projection", states).float()

    def raw_scale(self, states: Tensor) -> Tensor | None:
        return self._linear(SCALE_HEAD, states).float() if self._has_scale else None
