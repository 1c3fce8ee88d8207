"""fairseq's transformer as a `Network`. Marian, M2M-100 and mBART are the same network.

Shapes are as in network.py and cache.py. Layers are called by fairseq's names for their weights.
"""

import math
from collections.abc import Callable, Mapping
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from spa_nmt.kernels import cuda
from spa_nmt.models.architecture import (
    OUTPUT,
    OUTPUT_BIAS,
    OUTPUT_WEIGHT,
    SCALE_HEAD,
    SOURCE_EMBEDDING,
    TARGET_EMBEDDING,
    Architecture,
)
from spa_nmt.models.cache import FIRST_STEPS, BeamCache, EncodedSource, EncoderMemory, Pass
from spa_nmt.models.dropout import Dropout
from spa_nmt.models.linear import PRECISIONS, Linear, make_linear
from spa_nmt.models.network import Memory, Network, with_prefix
from spa_nmt.text.tokenizer import SpecialIds

_TANH_GELU = partial(functional.gelu, approximate="tanh")
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu_,
    "gelu": functional.gelu,
    "gelu_accurate": _TANH_GELU,
    "gelu_fast": _TANH_GELU,
    "silu": functional.silu,
}


def sinusoids(count: int, dim: int, steps: int) -> Tensor:
    """Returns [count, dim] position embeddings, whose frequency i is 10000^(-i / steps)."""
    decay = -(math.log(10000) / steps)
    frequencies = torch.exp(torch.arange(dim // 2, dtype=torch.float) * decay)
    angles = torch.arange(count, dtype=torch.float)[:, None] * frequencies
    return functional.pad(torch.cat([angles.sin(), angles.cos()], 1), (0, dim % 2))


def _encoded_source(memory: Memory) -> EncodedSource:
    assert isinstance(memory, EncoderMemory), "another kind of network made this memory"
    return memory.source


class Transformer(Network):
    """An encoder and a decoder over a mapping of weights.

    `precision` is one of PRECISIONS, or "live". A live network uses the weights in the type that
    they have and packs none of them, so that gradients reach them and they can be trained.
    """

    def __init__(
        self,
        architecture: Architecture,
        weights: Mapping[str, Tensor],
        special: SpecialIds,
        device: torch.device,
        precision: str,
    ) -> None:
        self.architecture = architecture
        self.special = special
        self.device = device
        self._precision = precision
        if precision == "live":
            self.dtype = weights[SOURCE_EMBEDDING].dtype
        else:
            self.dtype = PRECISIONS[precision]
        self._weights = {
            name: weight.to(device, self._dtype_of(name)) for name, weight in weights.items()
        }
        for name, stored_name in architecture.ties().items():
            self._weights[name] = self._weights[stored_name]
        self._linears: dict[str, Linear] = {}

        self.max_source = architecture.max_source_positions - len(special.source_prefix)
        self.max_target = architecture.max_target_positions - len(special.target_start) + 1
        self.vocabulary_size = len(self._weights[OUTPUT_WEIGHT])
        self.has_dropout = bool(architecture.dropout)
        self.has_scale = f"{SCALE_HEAD}.weight" in weights

    # The interface

    def encode(self, sources: Tensor, dropout: Dropout | None = None) -> Memory:
        tokens = with_prefix(self.special.source_prefix, sources)
        is_real = tokens != self.special.pad  # [B, S]
        mask = torch.zeros_like(is_real, dtype=self.dtype).masked_fill_(~is_real, -torch.inf)
        mask = mask[:, None, None]
        states = self._run_stack(tokens, Pass("encoder", slice(0, tokens.shape[1]), mask, dropout))

        keys_values = []
        for index in range(self.architecture.decoder_layers):
            projected = self._linear(f"decoder.layers.{index}.encoder_attn", states, "kv")
            keys_values.append(self._split_heads("decoder", projected, 2).contiguous())

        prefix_length = len(self.special.source_prefix)
        states = states[:, prefix_length:]
        is_real = is_real[:, prefix_length:]
        mean = (states.float() * is_real[..., None]).sum(1) / is_real.sum(1, keepdim=True)
        return EncoderMemory(mean, states, EncodedSource(keys_values, mask, dropout))

    def search_bytes(self, source: int, steps: int, beam: int) -> int:
        architecture = self.architecture
        heads = architecture.decoder_attention_heads
        width = heads * architecture.head_size("decoder")
        entries = 2 * max(steps, FIRST_STEPS) * beam  # The cache grows by doubling.
        keys_values = 2 * architecture.decoder_layers * width * (entries + source)
        masks = (heads + 2) * beam * steps * beam
        kept_states = steps * beam * architecture.decoder_embed_dim
        # The keys and values, and the states, are each copied once.
        return (2 * keys_values + masks + 2 * kept_states) * self.dtype.itemsize

    def begin(self, memory: Memory, beam: int) -> BeamCache:
        source = _encoded_source(memory)
        cache = BeamCache(self._run_stack, source, beam)
        for token in self.special.target_start[:-1]:
            cache.step(torch.full((len(source.mask), 1), token, device=self.device))
        return cache

    def force(self, memory: Memory, targets: Tensor) -> Tensor:
        source = _encoded_source(memory)
        inputs = with_prefix(self.special.target_start, targets[:, :-1])
        this_pass = Pass("decoder", slice(0, inputs.shape[1]), None, source.dropout, source)
        states = self._run_stack(inputs, this_pass)[:, -targets.shape[1] :]
        return states[targets != self.special.pad]

    def output_layer(self) -> tuple[Tensor, Tensor | None]:
        """Returns the output layer's weight and bias, for a loss that applies them itself."""
        return self._weights[OUTPUT_WEIGHT], self._weights.get(OUTPUT_BIAS)

    def embeddings(self, ids: Tensor) -> Tensor:
        return functional.embedding(ids, self._weights[TARGET_EMBEDDING])

    def logits(self, states: Tensor) -> Tensor:
        return self._linear(OUTPUT, states).float()

    def raw_scale(self, states: Tensor) -> Tensor | None:
        return self._linear(SCALE_HEAD, states).float() if self.has_scale else None

    # The stack of layers

    def _run_stack(self, tokens: Tensor, this_pass: Pass) -> Tensor:
        """Returns the encoder's or the decoder's last states for [B, T] tokens."""
        side = this_pass.side
        sublayers = [("self_attn", self._self_attention)]
        if side == "decoder":
            sublayers.append(("encoder_attn", self._source_attention))
        sublayers.append(("final", self._feed_forward))
        norm_first = self.architecture.of(side, "normalize_before")

        x = self._dropped(self._embed(tokens, this_pass), side, this_pass)
        with cuda.attention_for_any_shape(self.device):
            for index in range(self.architecture.of(side, "layers")):
                for kind, sublayer in sublayers:
                    name = f"{side}.layers.{index}.{kind}"
                    norm = f"{name}_layer_norm"
                    change = sublayer(index, self._norm(norm, x) if norm_first else x, this_pass)
                    x = self._dropped(change, name, this_pass).to(x.dtype).add_(x)
                    if not norm_first:
                        x = self._norm(norm, x)
        return self._norm(f"{side}.layer_norm", x)

    def _embed(self, tokens: Tensor, this_pass: Pass) -> Tensor:
        architecture = self.architecture
        side = this_pass.side
        x = functional.embedding(tokens, self._weights[f"{side}.embed_tokens.weight"])
        if not architecture.no_scale_embedding:
            x *= architecture.embedding_scale(side)

        first = architecture.first_position + this_pass.positions.start
        stop = architecture.first_position + this_pass.positions.stop
        table = f"{side}.embed_positions.weight"
        if not architecture.of(side, "learned_pos") and len(self._weights.get(table, ())) < stop:
            steps = architecture.sinusoid_steps(side)
            self._weights[table] = sinusoids(2 * stop, x.shape[-1], steps).to(x)
        x += self._weights[table][first:stop]
        return self._norm(f"{side}.layernorm_embedding", x)

    def _self_attention(self, index: int, x: Tensor, this_pass: Pass) -> Tensor:
        name = f"{this_pass.side}.layers.{index}.self_attn"
        queries, keys, values = self._split_heads(this_pass.side, self._linear(name, x, "qkv"), 3)
        if this_pass.history:
            keys, values = this_pass.history(index, keys, values)
        return self._attend(name, queries, keys, values, this_pass.mask, this_pass)

    def _source_attention(self, index: int, x: Tensor, this_pass: Pass) -> Tensor:
        name = f"decoder.layers.{index}.encoder_attn"
        source = this_pass.source
        assert source is not None
        queries = self._split_heads("decoder", self._linear(name, x, "q"), 1)[0]
        keys, values = source.keys_values[index]
        return self._attend(name, queries, keys, values, source.mask, this_pass)

    def _attend(
        self,
        name: str,
        queries: Tensor,
        keys: Tensor,
        values: Tensor,
        mask: Tensor | None,
        this_pass: Pass,
    ) -> Tensor:
        dropout_rate = 0.0
        if this_pass.dropout and this_pass.dropout.in_attention:
            dropout_rate = self.architecture.attention_dropout
        mixed = functional.scaled_dot_product_attention(
            queries,
            keys,
            values,
            attn_mask=mask,
            dropout_p=dropout_rate,
            is_causal=mask is None,
            scale=self.architecture.attention_scale(this_pass.side),
        )  # [B, H, T, h]
        return self._linear(f"{name}.out_proj", mixed.transpose(1, 2).flatten(2))

    def _feed_forward(self, index: int, x: Tensor, this_pass: Pass) -> Tensor:
        layer = f"{this_pass.side}.layers.{index}"
        x = self._activations(layer, x)
        rate = self.architecture.activation_dropout
        if this_pass.dropout and rate:
            x = this_pass.dropout(x, f"{layer}.final.activation", rate, this_pass.positions)
        return self._linear(f"{layer}.fc2", x.to(self._dtype_of("fc2")))

    def _activations(self, layer: str, x: Tensor) -> Tensor:
        """Returns the values between a feed-forward layer's two products."""
        return ACTIVATIONS[self.architecture.activation_fn](self._linear(f"{layer}.fc1", x))

    # Single operations

    def _dtype_of(self, name: str) -> torch.dtype:
        """Returns the type in which the weight or the layer called `name` computes."""
        return self.dtype

    def _dropped(self, x: Tensor, site: str, this_pass: Pass) -> Tensor:
        if not this_pass.dropout:
            return x
        return this_pass.dropout(x, site, self.architecture.dropout, this_pass.positions)

    def _split_heads(self, side: str, x: Tensor, projections: int) -> Tensor:
        """Turns [B, T, projections * H * h] into [projections, B, H, T, h]."""
        heads = self.architecture.of(side, "attention_heads")
        return x.unflatten(2, (projections, heads, -1)).permute(2, 0, 3, 1, 4)

    def _norm(self, name: str, x: Tensor) -> Tensor:
        """Applies the layer norm called `name`, if the architecture has it."""
        weight = self._weights.get(f"{name}.weight")
        if weight is None:
            return x
        return functional.layer_norm(x, weight.shape, weight, self._weights[f"{name}.bias"])

    def _linear(self, name: str, x: Tensor, roles: str = "") -> Tensor:
        """Applies the layer called `name`.

        For an attention, `roles` such as "qkv" name the projections to apply as one layer.
        """
        key = name + roles
        if key not in self._linears:
            parts = [f"{name}.{role}_proj" for role in roles] if roles else [name]
            self._linears[key] = self._joined_linear(parts)
        return self._linears[key](x)

    def _joined_linear(self, parts: list[str]) -> Linear:
        """Makes one layer of several, and lets go of their separate weights."""
        weight_names = [f"{part}.weight" for part in parts]
        bias_names = [f"{part}.bias" for part in parts if f"{part}.bias" in self._weights]
        weights = [self._weights[name] for name in weight_names]
        weight = torch.cat(weights) if len(weights) > 1 else weights[0]
        bias = torch.cat([self._weights[name] for name in bias_names]) if bias_names else None
        linear = make_linear(weight, bias, self._precision)
        # Only now, since memory may run out above, and a smaller batch is then tried.
        for name in (*weight_names, *bias_names):
            del self._weights[name]
        return linear
