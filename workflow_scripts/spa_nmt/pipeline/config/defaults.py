"""Defaults that suit the size of the corpus and of the model. docs/config.md tabulates them."""

import math
from typing import Any

from spa_nmt.models.decoding import HUGGINGFACE_SEARCH
from spa_nmt.tables import TABLES

MODELS: dict[str, dict[str, Any]] = {
    "tiny": {
        "dim": 128,
        "ffn_dim": 256,
        "heads": 4,
        "encoder_layers": 2,
        "decoder_layers": 2,
        "norm": "pre",
    },
    "small": {
        "dim": 256,
        "ffn_dim": 1024,
        "heads": 4,
        "encoder_layers": 3,
        "decoder_layers": 3,
        "norm": "pre",
    },
    "base": {
        "dim": 512,
        "ffn_dim": 2048,
        "heads": 8,
        "encoder_layers": 6,
        "decoder_layers": 6,
        "norm": "post",
    },
    "big": {
        "dim": 1024,
        "ffn_dim": 4096,
        "heads": 16,
        "encoder_layers": 6,
        "decoder_layers": 6,
        "norm": "post",
    },
}
# The peak rate of standard training, the cycles' lowest and highest, and the students' peak.
RATES = {
    "tiny": (6e-3, 2e-4, 7e-3, 2e-3),
    "small": (1.5e-3, 1e-4, 2e-3, 7e-4),
    "base": (7e-4, 1e-4, 1e-3, 7e-4),
    "big": (5e-4, 5e-5, 5e-4, 4e-4),
}
# The same for a downloaded model, whose own rates are unknown. T5's weights are far larger than the others'.
HUB_RATES = {"t5": (3e-4, 1e-5, 3e-4, 1e-4), "bart": (5e-5, 2e-6, 5e-5, 2e-5)}
HUB_TIER = {"cycle_epochs": 1, "student_epochs": 2}
_TIER_KEYS = (
    "size",
    "bpe_merges",
    "batch_tokens",
    "epochs",
    "average",
    "cycle_epochs",
    "student_epochs",
)
_TIERS = {  # from this many training pairs
    0: ("tiny", 2000, 1000, 20, 1, 1, 4),
    20_000: ("tiny", 4000, 1500, 12, 1, 1, 3),
    100_000: ("small", 8000, 4096, 20, 1, 1, 6),
    1_000_000: ("base", 32000, 32768, 31, 10, 3, 12),
    20_000_000: ("big", 40000, 131072, 20, 5, 2, 12),
}
PAIRS_PER_SHARD, MOST_SHARDS = 50_000, 64
PAIRS_PER_STORE_SHARD = 250_000


def merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    result = dict(base)
    for key, value in changes.items():
        result[key] = (
            merged(base[key], value)
            if isinstance(value, dict) and isinstance(base.get(key), dict)
            else value
        )
    return result


def _hub_network(config: dict[str, Any]) -> str | None:
    return config.get("pretrained", {}).get("huggingface", {}).get("network")


def tier(config: dict[str, Any], pairs: int) -> dict[str, Any]:
    suited = dict(
        zip(_TIER_KEYS, _TIERS[max(least for least in _TIERS if least <= pairs)], strict=True)
    )
    return suited | (HUB_TIER if _hub_network(config) else {})


def rates(config: dict[str, Any], size: str) -> tuple[float, ...]:
    return HUB_RATES.get(_hub_network(config) or "") or RATES[size]


def with_defaults(config: dict[str, Any], pairs: int) -> dict[str, Any]:
    suited, hub = tier(config, pairs), _hub_network(config)
    size = config.get("model", {}).get("size", suited["size"])
    peak, _, _, student_peak = rates(config, size)
    joint = config.get("text", {}).get("joint_bpe", True)
    batch = config.get("training", {}).get("batch_tokens", suited["batch_tokens"])
    pretrained = "pretrained" in config
    defaults = {
        "seeds": 1,
        "plugins": [],
        "data": {
            "ood": {},
            "ood_valid": {},
            "pairs": pairs,
            "shards": min(MOST_SHARDS, math.ceil(pairs / PAIRS_PER_SHARD)),
            "store_shards": math.ceil(pairs / PAIRS_PER_STORE_SHARD),
        },
        "text": {
            "tokenizer": "none" if "sentencepiece" in config.get("pretrained", {}) else "moses",
            "normalize_punctuation": True,
            "escape": pretrained,  # as fairseq's example scripts
            "split_hyphens": True,
            "case": "truecase" if "truecase_model" in config.get("pretrained", {}) else "keep",
            "bpe_merges": suited["bpe_merges"],
            "joint_bpe": True,
            "max_types": None,
            "max_words": 250,
            "max_ratio": 9.0,
            "drop_copies": False,
            "max_dropped": 0.05,
        },
        "model": {
            "size": size,
            **MODELS[size],
            "share_embeddings": "all" if joint else "decoder",
            "activation": "relu",
            "dropout": 0.1,
        },
        "training": {
            "epochs": suited["epochs"],
            "patience": None,
            "schedule": "linear" if suited["average"] == 1 else "inverse_sqrt",
            "lr": peak,
            "warmup": "auto",
            "warmup_from": 1e-7,
            "average": suited["average"],
            "batch_tokens": batch,
            "max_tokens": min(batch, 4096),
            "label_smoothing": 0.0 if hub == "t5" else 0.1,  # as each was trained
            "weight_decay": 0.0,
            "clip_norm": 1.0 if hub else 0.0,
            "precision": "fp32",
            "fairseq_args": [],
            "save_minutes": 15.0,
        },
        "students": {
            "epochs": suited["student_epochs"],
            "patience": None,
            "schedule": "linear",
            "lr": student_peak,
            "warmup": "auto",
            "warmup_from": student_peak / 2,
            "average": 1,
            "k": 32,
            "lambda": 0.5,
            "mu": "auto",
            "temperature": 0.8,
            "select_by": "bleu",
        },
        "systems": {},
        "decoding": {
            "beam": 4,
            "lenpen": HUGGINGFACE_SEARCH["lenpen"] if hub else 0.6,
            "max_len_a": 2.0,
            "max_len_b": 10,
            "logit_samples": 20,
            "noise_seed": 0,
        },
        "evaluation": {
            "bootstrap": 1000,
            "beam_temperature": 1.0,
            "match_lengths": False,
            "false_alarm_rate": 0.05,
        },
        **{table.name: table.defaults for table in TABLES.values() if table.defaults},
        "engine": {
            "python": None,
            "threads": 1,
            "cpu_ranks": 1,
            "decode_tokens": None,
            "backend": "torch",
        },
        "downloads": {"folder": None, "mirror": None},
    }
    return merged(defaults, config)
