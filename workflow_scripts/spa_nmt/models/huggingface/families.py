"""Each family's config.json as an architecture, and its names for our weights. The driver reads this, without torch."""

import re
from typing import Any

from spa_nmt.common.errors import SpaError
from spa_nmt.common.files import read_json
from spa_nmt.data.hub import HubModel
from spa_nmt.models.architecture import T5, Bart

_ACTIVATIONS = {"relu": "relu", "gelu": "gelu", "silu": "silu", "swish": "silu"}
_ACTIVATIONS |= dict.fromkeys(("gelu_new", "gelu_fast", "gelu_pytorch_tanh"), "gelu_accurate")
_T5_PARTS = {
    "self_attn": "SelfAttention",
    "encoder_attn": "EncDecAttention",
    "fc": "DenseReluDense",
}


def _both(**settings: Any) -> dict[str, Any]:
    return {
        f"{side}_{name}": value
        for side in ("encoder", "decoder")
        for name, value in settings.items()
    }


def _activation(name: str) -> str:
    if name not in _ACTIVATIONS:
        raise SpaError(f"This model's activation is {name}, which spa-nmt cannot run.")
    return _ACTIVATIONS[name]


def _bart(config: dict[str, Any]) -> Bart:
    family, names = config["model_type"], ("layers", "attention_heads")
    return Bart(
        **_both(
            embed_dim=config["d_model"],
            normalize_before=family != "marian",
            learned_pos=family == "mbart",
        ),
        **{name: config[name] for name in _both(**dict.fromkeys(names))},
        encoder_ffn_embed_dim=config["encoder_ffn_dim"],
        decoder_ffn_embed_dim=config["decoder_ffn_dim"],
        no_scale_embedding=not config.get("scale_embedding", family == "m2m_100"),
        layernorm_embedding=family == "mbart",
        activation_fn=_activation(
            config.get("activation_function", "relu" if family == "m2m_100" else "gelu")
        ),
        max_source_positions=config.get("max_position_embeddings", 1024),
        max_target_positions=config.get("max_position_embeddings", 1024),
        dropout=config.get("dropout", 0.1),
        attention_dropout=config.get("attention_dropout", 0.0),
        activation_dropout=config.get("activation_dropout", 0.0),
        marian_positions=family == "marian",
        output_bias=family != "m2m_100",
        share_all_embeddings=True,
    )


def _t5(config: dict[str, Any]) -> T5:
    original = config["model_type"] == "t5"
    projection, rate = (
        config.get("feed_forward_proj", "relu" if original else "gated-gelu"),
        config.get("dropout_rate", 0.1),
    )
    return T5(
        **_both(
            embed_dim=config["d_model"],
            ffn_embed_dim=config["d_ff"],
            attention_heads=config["num_heads"],
        ),
        **_both(normalize_before=True),
        encoder_layers=config["num_layers"],
        decoder_layers=config.get("num_decoder_layers") or config["num_layers"],
        activation_fn=_activation(
            "gelu_new" if projection == "gated-gelu" else projection.removeprefix("gated-")
        ),
        max_source_positions=config.get("n_positions", 512),
        max_target_positions=config.get("n_positions", 512),
        dropout=rate,
        attention_dropout=rate,
        activation_dropout=rate,
        head_dim=config["d_kv"],
        buckets=config.get("relative_attention_num_buckets", 32),
        max_distance=config.get("relative_attention_max_distance", 128),
        epsilon=config.get("layer_norm_epsilon", 1e-6),
        gated=projection.startswith("gated-"),
        scale_output=original
        and config.get("scale_decoder_outputs", config.get("tie_word_embeddings", True)),
        share_all_embeddings=True,
    )


FAMILIES = {"marian": _bart, "m2m_100": _bart, "mbart": _bart, "t5": _t5, "mt5": _t5}


def read_architecture(model: HubModel) -> Bart:
    """With all embeddings shared, until the weights show otherwise."""
    config = read_json(model.folder / "config.json")
    if (family := config.get("model_type")) not in FAMILIES or "quantization_config" in config:
        kind = f"quantised '{family}'" if "quantization_config" in config else f"'{family}'"
        raise SpaError(
            f"{model.name} is a {kind} model, which spa-nmt cannot run. "
            "It runs Marian (OPUS-MT), M2M-100, NLLB, mBART-50, T5, mT5 and MADLAD."
        )
    try:
        return FAMILIES[family](config)
    except KeyError as error:
        raise SpaError(
            f"The config.json of {model.name} lacks {error}. Save the model again."
        ) from None


def their_name(name: str, architecture: Bart) -> str:
    if name.startswith("decoder.output_projection"):
        return "lm_head.weight" if name.endswith("weight") else "final_logits_bias"
    if not isinstance(architecture, T5):
        return f"model.{name}"
    side = name.split(".")[0]
    if not (
        match := re.fullmatch(
            r"\w+\.layers\.(\d+)\.(self_attn|encoder_attn|final|fc)[._]?(.*)\.weight", name
        )
    ):
        first_bias = "block.0.layer.0.SelfAttention.relative_attention_bias"
        return name.replace("layer_norm", "final_layer_norm").replace("relative_bias", first_bias)
    index, kind, part = match.groups()
    place = {"self_attn": 0, "encoder_attn": 1}.get(kind, 1 + (side == "decoder"))
    inner = {"1": "wi_0" if architecture.gated else "wi", "1_linear": "wi_1", "2": "wo"}.get(
        part, part[0]
    )
    return f"{side}.block.{index}.layer.{place}.{part if part == 'layer_norm' else f'{_T5_PARTS[kind]}.{inner}'}.weight"
