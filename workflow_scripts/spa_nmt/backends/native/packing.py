"""A checkpoint as the C code reads it. Weights are read in blocks, so the fp32 model is never all in memory."""

import math
from collections.abc import Iterable, Iterator
from ctypes import CDLL
from typing import Any

import numpy as np

from spa_nmt.backends.native.library import aligned
from spa_nmt.backends.native.structures import Layer, Linear, Model, Norm, Stack
from spa_nmt.models.architecture import OUTPUT, SCALE_HEAD, T5
from spa_nmt.models.weights import Checkpoint, shapes_of

PAD, HEAD_PAD = 64, 16
MOST_POSITIONS = 1 << 14
BLOCK = 2048  # rows
Part = tuple[np.ndarray, np.ndarray | None]
_ACTIVATIONS = {"relu": 0, "gelu": 1, "gelu_accurate": 2, "gelu_fast": 2, "silu": 3}


def _sinusoids(count: int, dim: int, marian: bool) -> np.ndarray:
    half = dim // 2
    frequencies = np.exp(
        np.arange(half, dtype=np.float32) * np.float32(-math.log(10000) / (half - (not marian)))
    )
    angles = np.arange(count, dtype=np.float32)[:, None] * frequencies
    return np.pad(np.concatenate([np.sin(angles), np.cos(angles)], 1), ((0, 0), (0, dim % 2)))


def relative_buckets(reach: int, both_ways: bool, buckets: int) -> np.ndarray:
    """As models/t5.py gives them, for the gaps from -reach to reach. Wider gaps share the last bucket."""
    gaps, buckets = np.arange(-reach, reach + 1), buckets // (1 + both_ways)
    distance, exact = np.abs(gaps) if both_ways else (-gaps).clip(0), buckets // 2
    share = np.log(distance.clip(1).astype(np.float32) / np.float32(exact)) / np.float32(
        math.log(reach / exact)
    )
    far = exact + (share * np.float32(buckets - exact)).astype(int)
    return np.where(distance < exact, distance, far.clip(0, buckets - 1)) + both_ways * buckets * (
        gaps > 0
    )


def fits(checkpoint: Checkpoint) -> bool:
    """Whether its tables of positions are small enough to be made in advance."""
    own = checkpoint.architecture
    return (
        max(own.max_source_positions, own.max_target_positions, getattr(own, "max_distance", 0))
        <= MOST_POSITIONS
    )


class Packed:
    """`model` points into arrays that live as long as this does."""

    def __init__(
        self, checkpoint: Checkpoint, library: CDLL, precision: str, scale_head: bool
    ) -> None:
        self._checkpoint, self._library, self._int8 = checkpoint, library, precision == "int8"
        self._own, self._arrays, self._tables = (
            checkpoint.architecture,
            list[np.ndarray](),
            dict[str, np.ndarray](),
        )
        own, special, self._shapes = self._own, checkpoint.special, shapes_of(checkpoint.weights)
        scale = own.decoder_embed_dim**-0.5 if getattr(own, "scale_output", False) else 1.0
        self.model = Model(
            encoder=self._stack("encoder"),
            decoder=self._stack("decoder"),
            output=self._plain(OUTPUT, scale=scale),
            scale=self._plain(SCALE_HEAD) if scale_head else Linear(),
            classes=self.table(OUTPUT).ctypes.data,
            activation=_ACTIVATIONS[own.activation_fn],
            gated=getattr(own, "gated", False),
            pad=special.pad,
            end=special.end,
            starts=len(special.target_start),
            output_scale=scale,
            epsilon=getattr(own, "epsilon", 1e-5),
            start=self.hold(np.array(special.target_start, np.int32)),
        )

    def hold(self, array: np.ndarray | None) -> int | None:
        if array is None:
            return None
        self._arrays.append(np.ascontiguousarray(array))
        return self._arrays[-1].ctypes.data

    def _tied(self, name: str) -> str:
        return self._own.ties().get(name, name)

    def _array(self, name: str) -> Any:
        return self._checkpoint.array(name) if (name := self._tied(name)) in self._shapes else None

    def _blocks(self, name: str) -> Iterator[tuple[slice, np.ndarray]]:
        for first in range(0, count := self._shapes[name][0], BLOCK):
            yield (
                (rows := slice(first, min(first + BLOCK, count))),
                self._checkpoint.array(name, rows),
            )

    def table(self, name: str) -> np.ndarray:
        """A layer's weights, unpacked."""
        if (name := self._tied(f"{name}.weight")) not in self._tables:
            self._tables[name] = table = np.empty(
                self._shapes[name], np.float16 if self._int8 else np.float32
            )
            for rows, weights in self._blocks(name):
                if self._int8:
                    self._library.keep_all(
                        table[rows].ctypes.data, weights.ctypes.data, weights.size
                    )
                else:
                    table[rows] = weights
        return self._tables[name]

    def linear(self, parts: list[Part]) -> Any:
        """One layer that gives the outputs of each pair of weights and bias in turn."""
        return self._linear(sum(len(weights) for weights, _ in parts), parts[0][0].shape[1], parts)

    def _linear(self, outputs: int, inputs: int, parts: Iterable[Part]) -> Any:
        rows, columns = (-(-size // PAD) * PAD for size in (outputs, inputs))
        biases, scales, offsets = aligned(3 * 4 * rows).view(np.float32).reshape(3, rows)
        space = aligned(rows * columns * (1 if self._int8 else 4))
        packed, spare, first = (
            Linear(outputs, inputs, *map(self.hold, (space, biases, scales, offsets))),
            aligned(8 * columns),
            0,
        )
        for weights, bias in parts:
            weights = np.ascontiguousarray(weights, np.float32)
            self._library.pack(packed, weights.ctypes.data, first, len(weights), spare.ctypes.data)
            biases[first : (first := first + len(weights))] = 0 if bias is None else bias
        return packed

    def _pair(self, name: str) -> tuple[Any, Any]:
        return self._array(f"{name}.weight"), self._array(f"{name}.bias")

    def _plain(self, *names: str, scale: float = 1.0) -> Any:
        biases = {self._tied(f"{name}.weight"): self._array(f"{name}.bias") for name in names}
        shapes = {name: self._shapes[name] for name in biases if name in self._shapes}
        parts = (
            (weights * np.float32(scale), None if biases[name] is None else biases[name][rows])
            for name in shapes
            for rows, weights in self._blocks(name)
        )
        return self._linear(
            sum(shape[0] for shape in shapes.values()), next(iter(shapes.values()))[1], parts
        )

    def _norm(self, name: str) -> Any:
        return Norm(*map(self.hold, self._pair(name)))

    def _stack(self, side: str) -> Any:
        own, t5 = self._own, isinstance(self._own, T5)
        dim, heads, depth = (
            own.of(side, name) for name in ("embed_dim", "attention_heads", "layers")
        )
        size = getattr(own, "head_dim", dim // heads)

        def widened(x: Any) -> Any:
            """With zeros after each head's rows."""
            if x is None or not size % HEAD_PAD:
                return x
            return np.pad(
                x.reshape(heads, size, -1), ((0, 0), (0, -size % HEAD_PAD), (0, 0))
            ).reshape(-1, *x.shape[1:])

        def projections(name: str, parts: str) -> Any:
            pairs = [tuple(map(widened, self._pair(f"{name}.{part}_proj"))) for part in parts]
            for x in pairs[0] * (parts[0] == "q" and not t5):
                x *= size**-0.5
            return self.linear(pairs)

        def out(name: str) -> Any:
            weights, bias = self._pair(f"{name}.out_proj")
            return self.linear([(widened(weights.T).T, bias)])

        def layer(name: str) -> Any:
            source = f"{name}.encoder_attn"
            across = (
                (projections(source, "q"), projections(source, "kv"), out(source))
                if side == "decoder"
                else [Linear()] * 3
            )
            within = projections(f"{name}.self_attn", "qkv"), out(f"{name}.self_attn")
            forward = self._plain(f"{name}.fc1", f"{name}.fc1_linear"), self._plain(f"{name}.fc2")
            norms = (
                self._norm(f"{name}.{kind}_layer_norm")
                for kind in ("self_attn", "encoder_attn", "final")
            )
            return Layer(*within, *across, *forward, *norms)

        stack = Stack(dim, heads, size + -size % HEAD_PAD, depth, own.of(side, "normalize_before"))
        stack.embedding_scale = 1.0 if t5 or own.no_scale_embedding else math.sqrt(dim)
        stack.embeddings = self.table(f"{side}.embed_tokens").ctypes.data
        stack.first_norm, stack.last_norm = (
            self._norm(f"{side}.layernorm_embedding"),
            self._norm(f"{side}.layer_norm"),
        )
        stack.layers = (Layer * depth)(*(layer(f"{side}.layers.{index}") for index in range(depth)))
        if isinstance(own, T5):
            buckets = relative_buckets(own.max_distance, side == "encoder", own.buckets)
            stack.reach, stack.biases = (
                own.max_distance,
                self.hold(self._array(f"{side}.relative_bias.weight")[buckets].T),
            )
        else:
            marian, positions = (
                getattr(own, "marian_positions", False),
                self._array(f"{side}.embed_positions.weight"),
            )
            count = 2 + (
                own.max_source_positions if side == "encoder" else own.max_target_positions
            )
            stack.positions = self.hold(
                (_sinusoids(count, dim, marian) if positions is None else positions)[
                    2 - 2 * marian :
                ]
            )
        return stack
