"""The figures of the Shifts challenge's translation track (Malinin et al., 2021)."""

import numpy as np
from sacrebleu.metrics.helpers import extract_all_word_ngrams

from spa_nmt.evaluation.retention import most_certain_first

MOST_HYPOTHESES = 10
ACCEPTABLE_ERROR = 60.0


def gleu(translation: str, reference: str) -> float:
    """The lesser of the precision and the recall of 1- to 4-grams of whitespace tokens, in percent."""
    own, wanted = (extract_all_word_ngrams(text, 1, 4)[0] for text in (translation, reference))
    return 100 * (own & wanted).total() / max(own.total(), wanted.total(), 1)


def confidences(log_probs: list[float], temperature: float = 1.0) -> np.ndarray:
    weights = np.exp((np.array(log_probs) - max(log_probs)) / temperature)
    return weights / weights.sum()


def retention_auc(errors: np.ndarray, doubt: np.ndarray) -> float:
    """The mean over k = 0..N of the k most certain rows' summed error over N. Tied rows share their mean error."""
    _, ties, sizes = np.unique(doubt, return_inverse=True, return_counts=True)
    ordered = np.repeat(np.bincount(ties, errors) / sizes, sizes)
    return float(ordered.cumsum().sum() / len(errors) / (len(errors) + 1))


def f1_figures(errors: np.ndarray, doubt: np.ndarray) -> tuple[float, float]:
    """F1-AUC and F1@95, from the F1 of the k most certain rows against the acceptable ones."""
    acceptable = errors[most_certain_first(doubt)] <= ACCEPTABLE_ERROR
    curve = np.append(
        0, 2 * acceptable.cumsum() / (np.arange(1, len(errors) + 1) + acceptable.sum())
    )
    return float((curve[1:] + curve[:-1]).sum() / 2 / len(curve)), float(
        curve[int(0.95 * len(curve))]
    )
