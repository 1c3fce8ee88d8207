"""Names of the files that one job leaves for another."""

STATE = "state.pt"  # fairseq's own checkpoint: weights, optimiser and place in the data
LAST = "last.pt"
MODEL = "model.pt"
CURVES = "curves.json"
STOP = "stop"
SET = "set.json"
CHOSEN = "chosen.json"
ENCODER = "encoder.safetensors"
RECORDS = "records.npz"
UNIGRAMS = "unigrams.npy"
MANIFEST = "bundle.json"
CALIBRATION = "calibration.json"
QUALITY = "quality.safetensors"
REVIEWER_HEAD = "reviewer.safetensors"
LABELS = "labels.json"
RULINGS = "rulings.json"
TRAINING_TEXT = "training.safetensors"
HEADLINE = "headline.md"
FAILURE = "FAILED: "  # starts the last line of a failed job's log
INTERRUPTED = "Interrupted."  # the last line after Ctrl-C, or after saving before the time limit


def averaged(count: int) -> str:
    """Returns the name of the mean of a run's last `count` checkpoints."""
    return LAST if count == 1 else f"average{count}.pt"


def split_prefix(split: str, side: str) -> str:
    """Returns how a split's files begin in a data-bin whose languages are `source` and `target`."""
    return f"{split}.source-target.{side}"
