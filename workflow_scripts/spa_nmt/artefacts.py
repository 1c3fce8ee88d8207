"""Names of the files that one job leaves for another."""

STATE = "state.pt"  # fairseq's own checkpoint: weights, optimiser and place in the data
LAST = "last.pt"
MODEL = "model.pt"
CURVES = "curves.json"
STOP = "stop"
SET = "set.json"
RECORDS = "records.npz"
UNIGRAMS = "unigrams.npy"
MANIFEST = "bundle.json"
CALIBRATION = "calibration.json"
TRAINING_TEXT = "training.safetensors"
HEADLINE = "headline.md"
FAILURE = "FAILED: "  # starts the last line of a failed job's log
TABLES = ("quality", "diversity", "detection", "overview", "datasets", "topk", "ensemble_size", "retention", "claims")
TABLE_FORMATS = ("tsv", "md", "tex")
FIGURES = {
    "detection": ("detection",),
    "overview": ("overview",),
    "ensemble_size": ("ensemble_size",),
    "retention": ("retention", "histograms"),
}
FIGURE_FORMATS = ("pdf", "png")


def averaged(count: int) -> str:
    return LAST if count == 1 else f"average{count}.pt"


def split_prefix(split: str, side: str) -> str:
    """In fairseq's data-bin, where the languages are called `source` and `target`."""
    return f"{split}.source-target.{side}"
