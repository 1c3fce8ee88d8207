"""fairseq's transformer as a `Network`, and with it Marian, M2M-100 and mBART."""

import math
from collections.abc import Callable, Mapping
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from spa_nmt.models.architecture import OUTPUT, SCALE_HEAD, Architecture
from spa_nmt.models.cache import BeamCache, History
from spa_nmt.models.dropout import Dropout
from spa_nmt.models.linear import PRECISIONS, Linear, make_linear
from spa_nmt.models.network import Memory, Network
from spa_nmt.text.tokenizer import SpecialIds

_TANH_GELU = partial(functional.gelu, approximate="tanh")
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu_,
    "gelu": functional.gelu,
    "gelu_accurate": _TANH_GELU,
    "gelu_fast": _TANH_GELU,
    "silu": functional.silu,
}


def sinusoids(count: int, dim: int, marian: bool) -> Tensor:
    half = dim // 2
    frequencies = torch.exp(
        torch.arange(half, dtype=torch.float) * -(math.log(10000) / (half if marian else half - 1))
    )
    angles = torch.arange(count, dtype=torch.float)[:, None] * frequencies
    return functional.pad(torch.cat([angles.sin(), angles.cos()], 1), (0, dim % 2))


def _after(prefix: tuple[int, ...], tokens: Tensor) -> Tensor:
    return torch.cat([tokens.new_tensor(prefix).expand(len(tokens), -1), tokens], 1)


class Transformer(Network):
    """With the precision `live`, it reads its weights afresh and as they are, so that they can be trained."""

    attention_scale: float | None = None  # the usual one

    def __init__(
        self,
        architecture: Architecture,
        weights: Mapping[str, Tensor],
        special: SpecialIds,
        device: torch.device,
        precision: str,
    ) -> None:
        self.architecture, self.special, self.device, self._precision = (
            architecture,
            special,
            device,
            precision,
        )
        self.dtype = PRECISIONS.get(precision) or weights["encoder.embed_tokens.weight"].dtype
        self.max_source = architecture.max_source_positions - len(special.source_prefix)
        self.max_target = architecture.max_target_positions - len(special.target_start) + 1
        self.has_dropout = bool(architecture.dropout)
        self._weights = {
            name: weight.to(device, self._dtype_of(name)) for name, weight in weights.items()
        }
        self._weights |= {name: self._weights[twin] for name, twin in architecture.ties().items()}
        self.has_scale = f"{SCALE_HEAD}.weight" in weights
        self.vocabulary_size = len(self._weights[f"{OUTPUT}.weight"])
        self._linears: dict[str, Linear] = {}

    def _dtype_of(self, name: str) -> torch.dtype:
        return self.dtype

    def _linear(self, name: str, x: Tensor, parts: str = "") -> Tensor:
        """The layer `name`; with `parts` such as "qkv", those projections of an attention as one layer."""
        if name + parts not in self._linears:
            names = [f"{name}.{part}_proj" for part in parts] or [name]
            weights = [self._weights.pop(f"{name}.weight") for name in names]
            biases = [
                self._weights.pop(f"{name}.bias")
                for name in names
                if f"{name}.bias" in self._weights
            ]
            weight = torch.cat(weights) if len(weights) > 1 else weights[0]
            self._linears[name + parts] = make_linear(
                weight, torch.cat(biases) if biases else None, self._precision
            )
        return self._linears[name + parts](x)

    def _norm(self, name: str, x: Tensor) -> Tensor:
        """The layer norm `name`, if the architecture has it."""
        weight = self._weights.get(f"{name}.weight")
        return (
            x
            if weight is None
            else functional.layer_norm(x, weight.shape, weight, self._weights[f"{name}.bias"])
        )

    def _heads(self, side: str, x: Tensor, parts: int) -> Tensor:
        """[B, T, parts * d] -> [parts, B, H, T, d / H]."""
        return x.unflatten(2, (parts, self.architecture.of(side, "attention_heads"), -1)).permute(
            2, 0, 3, 1, 4
        )

    def _embed(
        self, side: str, tokens: Tensor, positions: slice, dropout: Dropout | None
    ) -> Tensor:
        x = functional.embedding(tokens, self._weights[f"{side}.embed_tokens.weight"])
        if not self.architecture.no_scale_embedding:
            x *= math.sqrt(x.shape[-1])
        marian, name = (
            getattr(self.architecture, "marian_positions", False),
            f"{side}.embed_positions.weight",
        )
        first, last = (
            position + (0 if marian else 2) for position in (positions.start, positions.stop)
        )
        if (
            not self.architecture.of(side, "learned_pos")
            and len(self._weights.get(name, ())) < last
        ):
            self._weights[name] = sinusoids(2 * last, x.shape[-1], marian).to(x)
        x = self._norm(f"{side}.layernorm_embedding", x.add_(self._weights[name][first:last]))
        return dropout(x, side, self.architecture.dropout, positions) if dropout else x

    def _inner(self, layer: str, x: Tensor) -> Tensor:
        """The feed-forward layer's activations."""
        return ACTIVATIONS[self.architecture.activation_fn](self._linear(f"{layer}.fc1", x))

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

        def attend(
            name: str, query: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None
        ) -> Tensor:
            rate, scale = (
                settings.attention_dropout if dropout and dropout.in_attention else 0.0,
                self.attention_scale,
            )
            mixed = functional.scaled_dot_product_attention(
                query, keys, values, mask, rate, mask is None, scale=scale
            )
            return self._linear(f"{name}.out_proj", mixed.transpose(1, 2).flatten(2))

        def self_attention(index: int, name: str, x: Tensor) -> Tensor:
            query, keys, values = self._heads(side, self._linear(name, x, "qkv"), 3)
            keys, values = history(index, keys, values) if history else (keys, values)
            return attend(name, query, keys, values, mask)

        def source_attention(index: int, name: str, x: Tensor) -> Tensor:
            assert memory is not None
            keys, values = memory.keys_values[index]
            return attend(
                name, self._heads(side, self._linear(name, x, "q"), 1)[0], keys, values, memory.mask
            )

        def feed_forward(index: int, name: str, x: Tensor) -> Tensor:
            x = self._inner(f"{side}.layers.{index}", x)
            if dropout and settings.activation_dropout:
                x = dropout(x, f"{name}.activation", settings.activation_dropout, positions)
            return self._linear(f"{side}.layers.{index}.fc2", x.to(self._dtype_of("fc2")))

        sublayers = {
            "self_attn": self_attention,
            "encoder_attn": source_attention,
            "final": feed_forward,
        }
        if memory is None:
            del sublayers["encoder_attn"]
        x = self._embed(side, tokens, positions, dropout)
        for index in range(settings.of(side, "layers")):
            for kind, sublayer in sublayers.items():
                name = f"{side}.layers.{index}.{kind}"
                change = sublayer(index, name, self._norm(f"{name}_layer_norm", x) if before else x)
                x = (
                    (dropout(change, name, settings.dropout, positions) if dropout else change)
                    .to(x.dtype)
                    .add_(x)
                )
                x = x if before else self._norm(f"{name}_layer_norm", x)
        return self._norm(f"{side}.layer_norm", x)

    def encode(self, sources: Tensor, dropout: Dropout | None = None) -> Memory:
        sources, prefix = (
            _after(self.special.source_prefix, sources),
            len(self.special.source_prefix),
        )
        real = sources != self.special.pad  # [B, S]
        mask = torch.zeros_like(real, dtype=self.dtype).masked_fill_(~real, -torch.inf)[
            :, None, None
        ]
        states = self._stack(sources, slice(0, sources.shape[1]), mask, dropout)
        layers = [
            self._heads(
                "decoder", self._linear(f"decoder.layers.{index}.encoder_attn", states, "kv"), 2
            ).contiguous()
            for index in range(self.architecture.decoder_layers)
        ]
        states, real = states[:, prefix:], real[:, prefix:]
        mean = (states.float() * real[..., None]).sum(1) / real.sum(1, keepdim=True)
        return Memory(mean, layers, mask, dropout, states)

    def search_bytes(self, source: int, steps: int, beam: int) -> int:
        settings, entries = (
            self.architecture,
            2 * max(steps, 32) * beam,
        )  # the cache grows by doubling
        heads = settings.decoder_attention_heads
        width = heads * getattr(settings, "head_dim", settings.decoder_embed_dim // heads)
        layers = 2 * settings.decoder_layers * width * (entries + source)
        masks = (heads + 2) * beam * steps * beam
        return (
            2 * layers + masks + 2 * steps * beam * settings.decoder_embed_dim
        ) * self.dtype.itemsize  # copies too

    def begin(self, memory: Memory, beam: int) -> BeamCache:
        cache = BeamCache(self._stack, memory, beam)
        for token in self.special.target_start[:-1]:
            cache.step(torch.full((len(memory.mask), 1), token, device=self.device))
        return cache

    def force(self, memory: Memory, targets: Tensor) -> Tensor:
        previous = _after(self.special.target_start, targets[:, :-1])
        states = self._stack(previous, slice(0, previous.shape[1]), None, memory.dropout, memory)
        return states[:, -targets.shape[1] :][targets != self.special.pad]

    def output_layer(self) -> tuple[Tensor, Tensor | None]:
        """Its weight and bias, for a loss that applies them itself."""
        return self._weights[f"{OUTPUT}.weight"], self._weights.get(f"{OUTPUT}.bias")

    def embeddings(self, ids: Tensor) -> Tensor:
        return functional.embedding(ids, self._weights["decoder.embed_tokens.weight"])

    def logits(self, states: Tensor) -> Tensor:
        return self._linear(OUTPUT, states).float()

    def raw_scale(self, states: Tensor) -> Tensor | None:
        return self._linear(SCALE_HEAD, states).float() if self.has_scale else None
