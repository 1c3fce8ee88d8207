"""Checkpoints, read and written with plain torch. Those of fairseq's transformer are fairseq's own."""

import argparse
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from spa_nmt.common.errors import SpaError, check_version
from spa_nmt.common.files import atomic
from spa_nmt.models.architecture import SCALE_HEAD, architecture_of
from spa_nmt.models.fairseq import import_state
from spa_nmt.models.network import Weights
from spa_nmt.models.pickles import unpickle
from spa_nmt.models.weights import Checkpoint, check_weights
from spa_nmt.text.dictionary import SPECIAL_IDS
from spa_nmt.text.tokenizer import SpecialIds

VERSION = 2  # only for other networks than fairseq's, whose checkpoints stay at 1


def load_checkpoint(path: Path, sizes: tuple[int, int] | None = None) -> Checkpoint:
    """`sizes` are those of the dictionaries that the checkpoint is to be used with."""
    state = unpickle(path)
    if not isinstance(state, dict) or not isinstance(state.get("model"), dict):
        raise SpaError(f"{path} is not a fairseq checkpoint: it lacks `model`.")
    ours = state.get("spa", {"version": 1, "student": "categorical", "weights": {}})
    check_version(str(path), ours.get("version"), VERSION)
    if "architecture" in ours:
        architecture, stored, special = (
            architecture_of(ours["architecture"]),
            state["model"],
            SpecialIds.of(ours["special"]),
        )
    else:
        (architecture, stored), special = import_state(path, state), SPECIAL_IDS
    stored |= ours["weights"]
    weights = {
        name: weight.float() for name, weight in stored.items() if name not in architecture.ties()
    }
    if sizes:
        check_weights(path, architecture, weights, sizes)
    return Checkpoint(architecture, weights, ours["student"], special)


def fairseq_weights(checkpoint: Checkpoint) -> Weights:
    """With tied weights under each of their names."""
    return dict(checkpoint.weights) | {
        name: checkpoint.weights[twin] for name, twin in checkpoint.architecture.ties().items()
    }


def _for_fairseq(checkpoint: Checkpoint) -> dict[str, Any]:
    """A checkpoint that stock fairseq loads as a plain transformer. A scale head is kept beside it."""
    weights = fairseq_weights(checkpoint)
    head = {name: weights.pop(name) for name in list(weights) if name.startswith(SCALE_HEAD)}
    for side in ("encoder", "decoder"):
        weights[f"{side}.version"] = torch.tensor([3.0])  # without it fairseq drops the final norm
    flags = asdict(checkpoint.architecture) | {
        "arch": "transformer",
        "task": "translation",
        "data": "",
    }
    history = {
        "criterion_name": "",
        "optimizer_name": "",
        "lr_scheduler_state": {"best": None},
        "num_updates": 0,
    }
    return {
        "args": argparse.Namespace(**flags, criterion="cross_entropy"),
        "model": weights,
        "optimizer_history": [history],
        "extra_state": {"train_iterator": {"epoch": 1, "iterations_in_epoch": 0}},
        "spa": {"version": 1, "student": checkpoint.student, "weights": head},
    }


def save_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    if checkpoint.architecture.network == "fairseq":
        state = _for_fairseq(checkpoint)
    else:
        ours = {
            "architecture": checkpoint.architecture.described(),
            "special": asdict(checkpoint.special),
        }
        state = {
            "model": dict(checkpoint.weights),
            "spa": {"version": VERSION, "student": checkpoint.student, "weights": {}, **ours},
        }
    with atomic(path) as partial, partial.open("wb") as out:
        torch.save(state, out)


def average_checkpoints(paths: list[Path]) -> Checkpoint:
    result = load_checkpoint(paths[0])
    total = {name: weight.double() for name, weight in result.weights.items()}
    for path in paths[1:]:
        for name, weight in load_checkpoint(path).weights.items():
            total[name] += weight
    result.weights = {name: (weight / len(paths)).float() for name, weight in total.items()}
    return result
