"""The figures of the Shifts challenge's translation track (Malinin et al., 2021).

A sentence's error is 100 less its expected GLEU, the mean over its hypotheses by their confidences.
"""

import numpy as np
from sacrebleu.metrics.helpers import extract_all_word_ngrams

from spa_nmt.evaluation.retention import most_certain_first

MOST_HYPOTHESES = 10
ACCEPTABLE_ERROR = 60.0


def gleu(translation: str, reference: str) -> float:
    """Returns the lesser of the precision and the recall of 1- to 4-grams, in percent.

    Tokens are whatever stands between white space.
    """
    ngrams, _ = extract_all_word_ngrams(translation, 1, 4)
    reference_ngrams, _ = extract_all_word_ngrams(reference, 1, 4)
    matches = (ngrams & reference_ngrams).total()
    return 100 * matches / max(ngrams.total(), reference_ngrams.total(), 1)


def confidences(log_probs: list[float], temperature: float = 1.0) -> np.ndarray:
    """Returns the hypotheses' weights, softmax(ln P / T)."""
    weights = np.exp((np.array(log_probs) - max(log_probs)) / temperature)
    return weights / weights.sum()


def retention_auc(errors: np.ndarray, doubt: np.ndarray) -> float:
    """Returns R-AUC: the mean over k = 0..N of the k most certain sentences' summed error over N.

    Sentences of equal doubt share their mean error.
    """
    _, tie_groups, group_sizes = np.unique(doubt, return_inverse=True, return_counts=True)
    group_errors = np.bincount(tie_groups, errors) / group_sizes
    ordered_errors = np.repeat(group_errors, group_sizes)
    return float(ordered_errors.cumsum().sum() / len(errors) / (len(errors) + 1))


def f1_figures(errors: np.ndarray, doubt: np.ndarray) -> tuple[float, float]:
    """Returns F1-AUC and F1@95.

    Their curve is the F1 of the k most certain sentences against the acceptable ones, for k = 0..N.
    """
    is_acceptable = errors[most_certain_first(doubt)] <= ACCEPTABLE_ERROR
    kept_counts = np.arange(1, len(errors) + 1)
    curve = np.append(0, 2 * is_acceptable.cumsum() / (kept_counts + is_acceptable.sum()))
    area = (curve[1:] + curve[:-1]).sum() / 2 / len(curve)
    return float(area), float(curve[int(0.95 * len(curve))])
