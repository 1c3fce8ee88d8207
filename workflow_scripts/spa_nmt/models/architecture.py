"""The settings of the networks that we can run, and the weights that each set of settings implies.

Settings and weights have fairseq's names, whichever family a model came from. An architecture's
fields are stored in bundles and checkpoints. Its properties say what follows from the fields, so
that no other module has to ask which kind of architecture it holds.
"""

import math
from dataclasses import asdict, dataclass, fields
from typing import Any, ClassVar

from spa_nmt.common.errors import SpaError, check_number

ACTIVATIONS = ("relu", "gelu", "gelu_accurate", "gelu_fast")  # those that fairseq has
STACKS = ("encoder", "decoder")

SOURCE_EMBEDDING = "encoder.embed_tokens.weight"
TARGET_EMBEDDING = "decoder.embed_tokens.weight"
OUTPUT = "decoder.output_projection"
OUTPUT_WEIGHT = f"{OUTPUT}.weight"
OUTPUT_BIAS = f"{OUTPUT}.bias"
SCALE_HEAD = "decoder.scale_head"  # a student's second output layer

Shapes = dict[str, tuple[int, ...]]


def for_both_stacks(**settings: Any) -> dict[str, Any]:
    """Returns each setting twice, as `encoder_<name>` and as `decoder_<name>`."""
    return {f"{side}_{name}": value for side in STACKS for name, value in settings.items()}


def _weight_and_bias(layer: str, *shape: int) -> Shapes:
    return {f"{layer}.weight": shape, f"{layer}.bias": shape[:1]}


@dataclass(frozen=True)
class Architecture:
    """fairseq's transformer. The other architectures state how they differ from it.

    Wherever a method takes a `side`, it is "encoder" or "decoder".
    """

    network: ClassVar[str] = "fairseq"  # the name under which files store this kind

    encoder_layers: int = 6
    decoder_layers: int = 6
    encoder_embed_dim: int = 512
    decoder_embed_dim: int = 512
    encoder_ffn_embed_dim: int = 2048
    decoder_ffn_embed_dim: int = 2048
    encoder_attention_heads: int = 8
    decoder_attention_heads: int = 8
    encoder_normalize_before: bool = False
    decoder_normalize_before: bool = False
    no_decoder_final_norm: bool = False
    encoder_learned_pos: bool = False
    decoder_learned_pos: bool = False
    no_scale_embedding: bool = False
    layernorm_embedding: bool = False
    share_all_embeddings: bool = False
    share_decoder_input_output_embed: bool = False
    activation_fn: str = "relu"
    max_source_positions: int = 1024
    max_target_positions: int = 1024
    dropout: float = 0.1
    attention_dropout: float = 0.0
    activation_dropout: float = 0.0

    @classmethod
    def from_config(cls, model: dict[str, Any]) -> "Architecture":
        """Reads the `model` section of an experiment's config, whose defaults are filled in."""
        return cls(
            **for_both_stacks(
                embed_dim=model["dim"],
                ffn_embed_dim=model["ffn_dim"],
                attention_heads=model["heads"],
                normalize_before=model["norm"] == "pre",
            ),
            encoder_layers=model["encoder_layers"],
            decoder_layers=model["decoder_layers"],
            share_all_embeddings=model["share_embeddings"] == "all",
            share_decoder_input_output_embed=model["share_embeddings"] != "none",
            activation_fn=model["activation"],
            dropout=model["dropout"],
        )

    def described(self) -> dict[str, Any]:
        """Returns what a file stores. A description that names no network means fairseq's."""
        if self.is_fairseq:
            return asdict(self)
        return {"network": self.network, **asdict(self)}

    def of(self, side: str, name: str) -> Any:
        """Returns one side's setting: `of("encoder", "layers")` is `encoder_layers`."""
        return getattr(self, f"{side}_{name}")

    @property
    def is_fairseq(self) -> bool:
        """Whether today's fairseq builds this network itself, and reads its checkpoints."""
        return self.network == Architecture.network

    @property
    def fits_fp16(self) -> bool:
        """Whether the activations of a trained network stay within the range of fp16."""
        return True

    @property
    def pad_is_a_class(self) -> bool:
        """Whether the network was trained with the padding token among its output classes."""
        return True

    @property
    def first_position(self) -> int:
        """The row of the position table that a sentence's first token gets."""
        return 2

    @property
    def is_gated(self) -> bool:
        """Whether a second product, `fc1_linear`, multiplies the feed-forward activations."""
        return False

    @property
    def norm_epsilon(self) -> float:
        return 1e-5

    @property
    def output_scale(self) -> float:
        """The factor on the last decoder states before the output layer."""
        return 1.0

    def sinusoid_steps(self, side: str) -> int:
        """Returns n such that sinusoid i of a position has the frequency 10000^(-i / n)."""
        return self.of(side, "embed_dim") // 2 - 1

    def head_size(self, side: str) -> int:
        return self.of(side, "embed_dim") // self.of(side, "attention_heads")

    def attention_scale(self, side: str) -> float:
        """Returns the factor on the products of queries and keys."""
        return self.head_size(side) ** -0.5

    def embedding_scale(self, side: str) -> float:
        return 1.0 if self.no_scale_embedding else math.sqrt(self.of(side, "embed_dim"))

    def check(self) -> None:
        """Refuses values that no network can have, as a damaged or edited file may hold."""
        for field in fields(self):
            value = getattr(self, field.name)
            if field.type is int:
                check_number(field.name, value, 1, 10**9, whole=True)
            elif field.type is float:
                check_number(field.name, value, 0, 0.999)
            else:
                allowed = (*ACTIVATIONS, "silu") if field.type is str else (False, True)
                if value not in allowed:
                    raise SpaError(f"{field.name} cannot be {value!r}.")
        self._check_heads()

    def _check_heads(self) -> None:
        for side in STACKS:
            if self.of(side, "embed_dim") % self.of(side, "attention_heads"):
                raise SpaError("A width is no multiple of its number of heads.")

    def ties(self) -> dict[str, str]:
        """Maps each weight that is only a second name for another to that other weight."""
        if self.share_all_embeddings:
            return {TARGET_EMBEDDING: SOURCE_EMBEDDING, OUTPUT_WEIGHT: SOURCE_EMBEDDING}
        if self.share_decoder_input_output_embed:
            return {OUTPUT_WEIGHT: TARGET_EMBEDDING}
        return {}

    def shapes(self, source_size: int, target_size: int, scale_head: bool = False) -> Shapes:
        """Returns the shape of every distinct weight, for vocabularies of these sizes."""
        shapes = self._stack_shapes("encoder", source_size)
        shapes |= self._stack_shapes("decoder", target_size)
        shapes[OUTPUT_WEIGHT] = (target_size, self.decoder_embed_dim)
        if scale_head:
            shapes |= _weight_and_bias(SCALE_HEAD, target_size, self.decoder_embed_dim)
        tied = self.ties()
        return {name: shape for name, shape in shapes.items() if name not in tied}

    def _stack_shapes(self, side: str, vocabulary_size: int) -> Shapes:
        dim = self.of(side, "embed_dim")
        shapes: Shapes = {f"{side}.embed_tokens.weight": (vocabulary_size, dim)}
        if self.of(side, "learned_pos"):
            longest = self.max_target_positions if side == "decoder" else self.max_source_positions
            shapes[f"{side}.embed_positions.weight"] = (longest + 2, dim)
        if self.layernorm_embedding:
            shapes |= _weight_and_bias(f"{side}.layernorm_embedding", dim)
        if self._has_final_norm(side):
            shapes |= _weight_and_bias(f"{side}.layer_norm", dim)
        for index in range(self.of(side, "layers")):
            shapes |= self._layer_shapes(side, f"{side}.layers.{index}")
        return shapes

    def _has_final_norm(self, side: str) -> bool:
        if side == "decoder" and self.no_decoder_final_norm:
            return False
        return self.of(side, "normalize_before")

    def _layer_shapes(self, side: str, layer: str) -> Shapes:
        dim = self.of(side, "embed_dim")
        ffn_dim = self.of(side, "ffn_embed_dim")
        shapes = _attention_shapes(f"{layer}.self_attn", dim, dim)
        if side == "decoder":
            shapes |= _attention_shapes(f"{layer}.encoder_attn", dim, self.encoder_embed_dim)
        shapes |= _weight_and_bias(f"{layer}.fc1", ffn_dim, dim)
        shapes |= _weight_and_bias(f"{layer}.fc2", dim, ffn_dim)
        shapes |= _weight_and_bias(f"{layer}.final_layer_norm", dim)
        return shapes


def _attention_shapes(attention: str, dim: int, attended_dim: int) -> Shapes:
    return {
        **_weight_and_bias(f"{attention}.q_proj", dim, dim),
        **_weight_and_bias(f"{attention}.k_proj", dim, attended_dim),
        **_weight_and_bias(f"{attention}.v_proj", dim, attended_dim),
        **_weight_and_bias(f"{attention}.out_proj", dim, dim),
        **_weight_and_bias(f"{attention}_layer_norm", dim),
    }


@dataclass(frozen=True)
class EarlyFairseq(Architecture):
    """A pre-norm encoder from before fairseq gave it a final norm.

    Today's fairseq cannot be asked to build one, so it is trained as our own network.
    """

    network = "fairseq_2018"

    def _has_final_norm(self, side: str) -> bool:
        return side == "decoder" and super()._has_final_norm(side)


@dataclass(frozen=True)
class Bart(Architecture):
    """The network of Marian, M2M-100 and mBART: fairseq's transformer, with three more settings."""

    network = "bart"

    marian_positions: bool = False  # sinusoids of other frequencies, counted from 0
    output_bias: bool = False
    share_input_embeddings: bool = False  # between the two sides, but not with the output layer

    @property
    def pad_is_a_class(self) -> bool:
        """Marian has no such class: transformers' converter adds one, with the logit 0.

        Stored files have no field for this, but no other network has Marian's positions.
        """
        return not (self.marian_positions and self.output_bias)

    @property
    def first_position(self) -> int:
        return 0 if self.marian_positions else super().first_position

    def sinusoid_steps(self, side: str) -> int:
        if self.marian_positions:
            return self.of(side, "embed_dim") // 2
        return super().sinusoid_steps(side)

    def ties(self) -> dict[str, str]:
        if self.share_input_embeddings:
            return {TARGET_EMBEDDING: SOURCE_EMBEDDING}
        return super().ties()

    def shapes(self, source_size: int, target_size: int, scale_head: bool = False) -> Shapes:
        shapes = super().shapes(source_size, target_size, scale_head)
        if self.output_bias:
            shapes[OUTPUT_BIAS] = (target_size,)
        return shapes


@dataclass(frozen=True)
class T5(Bart):
    """T5's network has RMS norms, relative positions, no biases, and unscaled attention."""

    network = "t5"

    head_dim: int = 64
    buckets: int = 32  # of the relative positions
    max_distance: int = 128  # from which on all distances share one bucket
    epsilon: float = 1e-6
    gated: bool = False
    scale_output: bool = True  # whether logits are divided by the root of the width

    @property
    def fits_fp16(self) -> bool:
        return False

    @property
    def is_gated(self) -> bool:
        return self.gated

    @property
    def norm_epsilon(self) -> float:
        return self.epsilon

    @property
    def output_scale(self) -> float:
        return self.decoder_embed_dim**-0.5 if self.scale_output else 1.0

    def head_size(self, side: str) -> int:
        return self.head_dim

    def attention_scale(self, side: str) -> float:
        return 1.0

    def embedding_scale(self, side: str) -> float:
        return 1.0

    def _check_heads(self) -> None:
        """Any number of heads will do, since their size does not follow from the width."""

    def _stack_shapes(self, side: str, vocabulary_size: int) -> Shapes:
        dim = self.of(side, "embed_dim")
        heads = self.of(side, "attention_heads")
        attention_dim = heads * self.head_dim
        shapes: Shapes = {f"{side}.relative_bias.weight": (self.buckets, heads)}
        for name, shape in super()._stack_shapes(side, vocabulary_size).items():
            if name.endswith(".bias"):
                continue
            if self.gated and name.endswith("fc1.weight"):
                shapes[name.replace("fc1", "fc1_linear")] = shape
            if name.endswith("out_proj.weight"):
                shapes[name] = (dim, attention_dim)
            elif name.endswith("_proj.weight"):
                shapes[name] = (attention_dim, dim)
            else:
                shapes[name] = shape
        return shapes


_BY_NETWORK = {kind.network: kind for kind in (Architecture, EarlyFairseq, Bart, T5)}


def architecture_of(described: dict[str, Any]) -> Architecture:
    """Reads what `Architecture.described` wrote to a file, and checks each value."""
    settings = dict(described)
    kind = _BY_NETWORK[settings.pop("network", Architecture.network)]
    architecture = kind(**settings)
    architecture.check()
    return architecture
