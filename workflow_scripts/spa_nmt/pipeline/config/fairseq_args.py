"""`training.fairseq_args`: flags that are refused, and flags that would do nothing."""

import re
import shlex
from dataclasses import fields
from pathlib import Path
from typing import Any

from spa_nmt.common.errors import SpaError
from spa_nmt.common.files import read_json
from spa_nmt.common.progress import log
from spa_nmt.models.architecture import Architecture

# fairseq flags that the config or the loop decides, and that would be ignored or would break resuming.
_OWNED_FLAGS = {
    *(
        "max-epoch max-update patience stop-time-hours lr lr-scheduler warmup-updates warmup-init-lr max-tokens".split()
    ),
    *(
        "update-freq seed arch criterion task label-smoothing save-dir restore-file finetune-from-model".split()
    ),
    *("left-pad-source left-pad-target distributed-world-size ddp-backend eval-bleu".split()),
    *(field.name.replace("_", "-") for field in fields(Architecture)),
}
_KEYS = {
    "patience": "patience",
    "max-epoch": "epochs",
    "lr": "lr",
    "warmup-updates": "warmup",
    "max-tokens": "max_tokens",
}
# Only fairseq-train reads these, and our loop takes its place.
_UNREAD = re.compile(
    r"--(tensorboard-logdir|wandb-project|azureml-logging|aim-.*|log-(interval|format|file)|no-progress-bar|profile"
    r"|save-interval.*|keep-.*|no-save.*|no-(epoch|last)-checkpoints|.*best-checkpoint-metric|checkpoint-suffix"
    r"|write-checkpoints-asynchronously|validate-.*|disable-validation|valid-subset|max-valid-steps|reset-.*"
    r"|stop-min-lr|eval-bleu-.*|sentence-avg)"
)


def checked_arguments(given: str | list[Any], results: Path) -> list[str]:
    """Without those that do nothing, so that adding one retrains nothing, unless models were trained with it."""
    try:
        words = (
            shlex.split(given)
            if isinstance(given, str)
            else [f"{w:.12g}" if isinstance(w, float) else w for w in given]
        )
    except ValueError as error:
        raise SpaError(f"training.fairseq_args: {error}. Check its quotes.") from None
    kept, unread, flag = list[str](), list[str](), ""
    for word in words:
        if word.startswith("--") and (flag := word.partition("=")[0])[2:] in _OWNED_FLAGS:
            remedy = (
                f"`training.{_KEYS[flag[2:]]}`"
                if flag[2:] in _KEYS
                else "the `model` and `training` keys, where they have it"
            )
            raise SpaError(f"training.fairseq_args: the workflow sets {word} itself. Use {remedy}.")
        (unread if _UNREAD.fullmatch(flag) else kept).append(word)
    if not unread:
        return kept
    log.warning(
        f"Warning: training.fairseq_args: {shlex.join(unread)} has no effect, because the workflow logs, saves and "
        f"validates by itself. TensorBoard's events are in {results / 'tensorboard'}."
    )
    earlier = (
        read_json(path)["settings"]["optimiser"]["fairseq_args"]
        for path in results.glob("models/*/job.json")
    )
    return words if words in earlier else kept
