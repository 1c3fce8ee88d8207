"""The networks that we can run. Their settings and weights have fairseq's names."""

from dataclasses import asdict, dataclass, fields
from typing import Any, ClassVar

from spa_nmt.common.errors import SpaError, check_number

ACTIVATIONS = ("relu", "gelu", "gelu_accurate", "gelu_fast")
OUTPUT, SCALE_HEAD = "decoder.output_projection", "decoder.scale_head"
Shapes = dict[str, tuple[int, ...]]


@dataclass(frozen=True)
class Architecture:
    """fairseq's."""

    network: ClassVar[str] = "fairseq"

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
        """From the config's `model` section, with its defaults filled in."""
        both = {
            "embed_dim": model["dim"],
            "ffn_embed_dim": model["ffn_dim"],
            "attention_heads": model["heads"],
            "normalize_before": model["norm"] == "pre",
        }
        return cls(
            **{
                f"{side}_{name}": value
                for side in ("encoder", "decoder")
                for name, value in both.items()
            },
            encoder_layers=model["encoder_layers"],
            decoder_layers=model["decoder_layers"],
            share_all_embeddings=model["share_embeddings"] == "all",
            share_decoder_input_output_embed=model["share_embeddings"] != "none",
            activation_fn=model["activation"],
            dropout=model["dropout"],
        )

    def described(self) -> dict[str, Any]:
        """For a file. One that names no network means fairseq's."""
        return (
            asdict(self)
            if type(self) is Architecture
            else {"network": self.network, **asdict(self)}
        )

    def of(self, side: str, name: str) -> Any:
        return getattr(self, f"{side}_{name}")

    def ties(self) -> dict[str, str]:
        """Weights that are another weight under a second name."""
        if self.share_all_embeddings:
            names = ("decoder.embed_tokens.weight", "decoder.output_projection.weight")
            return dict.fromkeys(names, "encoder.embed_tokens.weight")
        if self.share_decoder_input_output_embed:
            return {"decoder.output_projection.weight": "decoder.embed_tokens.weight"}
        return {}

    def shapes(self, source_size: int, target_size: int, scale_head: bool = False) -> Shapes:
        """Every distinct weight."""
        shapes = self._side("encoder", source_size) | self._side("decoder", target_size)
        shapes["decoder.output_projection.weight"] = (target_size, self.decoder_embed_dim)
        if scale_head:
            shapes |= _affine(SCALE_HEAD, target_size, self.decoder_embed_dim)
        return {name: shape for name, shape in shapes.items() if name not in self.ties()}

    def _side(self, side: str, size: int) -> Shapes:
        dim, ffn, decoder = (
            self.of(side, "embed_dim"),
            self.of(side, "ffn_embed_dim"),
            side == "decoder",
        )
        shapes: Shapes = {f"{side}.embed_tokens.weight": (size, dim)}
        if self.of(side, "learned_pos"):
            positions = self.max_target_positions if decoder else self.max_source_positions
            shapes[f"{side}.embed_positions.weight"] = (positions + 2, dim)
        if self.layernorm_embedding:
            shapes |= _affine(f"{side}.layernorm_embedding", dim)
        if self.of(side, "normalize_before") and not (decoder and self.no_decoder_final_norm):
            shapes |= _affine(f"{side}.layer_norm", dim)
        for index in range(self.of(side, "layers")):
            layer = f"{side}.layers.{index}"
            for attention in ("self_attn", "encoder_attn") if decoder else ("self_attn",):
                keys = self.encoder_embed_dim if attention == "encoder_attn" else dim
                for part, width in (("q", dim), ("k", keys), ("v", keys), ("out", dim)):
                    shapes |= _affine(f"{layer}.{attention}.{part}_proj", dim, width)
                shapes |= _affine(f"{layer}.{attention}_layer_norm", dim)
            shapes |= _affine(f"{layer}.fc1", ffn, dim) | _affine(f"{layer}.fc2", dim, ffn)
            shapes |= _affine(f"{layer}.final_layer_norm", dim)
        return shapes


@dataclass(frozen=True)
class EarlyFairseq(Architecture):
    """A pre-norm encoder from before fairseq gave it a final norm, which today's fairseq cannot be asked to build."""

    network = "fairseq_2018"

    def _side(self, side: str, size: int) -> Shapes:
        return {
            name: own
            for name, own in super()._side(side, size).items()
            if not name.startswith("encoder.layer_norm.")
        }


@dataclass(frozen=True)
class Bart(Architecture):
    """Marian, M2M-100 and mBART: fairseq's transformer, with these differences."""

    network = "bart"

    marian_positions: bool = False  # sinusoids of other frequencies, counted from 0
    output_bias: bool = False
    share_input_embeddings: bool = False  # between the two sides, but not with the output layer

    def ties(self) -> dict[str, str]:
        inputs = {"decoder.embed_tokens.weight": "encoder.embed_tokens.weight"}
        return inputs if self.share_input_embeddings else super().ties()

    def shapes(self, source_size: int, target_size: int, scale_head: bool = False) -> Shapes:
        bias: Shapes = (
            {"decoder.output_projection.bias": (target_size,)} if self.output_bias else {}
        )
        return super().shapes(source_size, target_size, scale_head) | bias


@dataclass(frozen=True)
class T5(Bart):
    """RMS norm, relative position biases, no biases in its products, and unscaled attention."""

    network = "t5"

    head_dim: int = 64
    buckets: int = 32
    max_distance: int = 128
    epsilon: float = 1e-6
    gated: bool = False
    scale_output: bool = True  # whether logits are divided by the root of the width

    def _side(self, side: str, size: int) -> Shapes:
        heads, dim = self.of(side, "attention_heads"), self.of(side, "embed_dim")
        shapes: Shapes = {f"{side}.relative_bias.weight": (self.buckets, heads)}
        for name, shape in super()._side(side, size).items():
            if name.endswith("_proj.weight"):
                shape = (
                    (dim, heads * self.head_dim)
                    if "out_proj" in name
                    else (heads * self.head_dim, dim)
                )
            if self.gated and name.endswith("fc1.weight"):
                shapes[name.replace("fc1", "fc1_linear")] = shape
            if name.endswith("weight"):
                shapes[name] = shape
        return shapes


def architecture_of(described: dict[str, Any]) -> Architecture:
    """From a file, so each value is checked."""
    values = dict(described)
    kind = {own.network: own for own in (Architecture, EarlyFairseq, Bart, T5)}[
        values.pop("network", "fairseq")
    ]
    found = kind(**values)
    for field in fields(found):
        value = getattr(found, field.name)
        if field.type in (int, float):
            least, most = (1, 10**9) if field.type is int else (0, 0.999)
            check_number(field.name, value, least, most, whole=field.type is int)
        elif value not in ((*ACTIVATIONS, "silu") if field.type is str else (False, True)):
            raise SpaError(f"{field.name} cannot be {value!r}.")
    if kind is not T5 and any(
        found.of(side, "embed_dim") % found.of(side, "attention_heads")
        for side in ("encoder", "decoder")
    ):
        raise SpaError("A width is no multiple of its number of heads.")
    return found


def _affine(name: str, *shape: int) -> Shapes:
    return {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
