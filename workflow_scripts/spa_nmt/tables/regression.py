"""Whether a student still translates as well as the pretrained model that it started from."""

from typing import Any

from spa_nmt.evaluation.bleu import Bleu
from spa_nmt.tables.protocols import Task
from spa_nmt.tables.quality import translations

MOST_LOSS = 1.0  # in BLEU


def validation_bleu(task: Task, validation: dict[str, Any]) -> dict[str, float]:
    bleu = Bleu(task.config["target_lang"], task.text_set(validation["set"])["references"])
    return {name: bleu.score(translations(task, validation[name])) for name in ("start", "own")}


def loss_warning(label: str, scores: dict[str, float]) -> str | None:
    if (loss := scores["start"] - scores["own"]) <= MOST_LOSS:
        return None
    return (
        f"Warning: {label} is {loss:.1f} BLEU worse than the pretrained model on the validation set "
        f"({scores['own']:.1f} against {scores['start']:.1f}). Lower systems.snapshot_ensemble.max_lr and students.lr, "
        "or train on more text like the validation set. Until then, deploy `standard`."
    )
