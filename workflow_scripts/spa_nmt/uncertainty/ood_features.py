"""The features of `ood_score`, their scaling and their sum.

ood_score = sum over features of weight * (value - slope * ln(source length) - mean) / std
"""

import math
from collections.abc import Sequence

import numpy as np

from spa_nmt.records import Record
from spa_nmt.uncertainty.training_text import TrainingText, unigram_surprisal

Values = dict[str, float]  # one sentence's value of each feature
Scalings = dict[str, dict[str, float]]  # each feature's slope, mean, std and weight

COMBINED_FEATURES = ("TU", "KU", "mahalanobis", "unigram_surprisal")
TRANSLATION_FEATURES = {"TU", "KU"}
# A mean over more tokens lies nearer the centre, whatever the tokens are.
LENGTH_ADJUSTED = ("mahalanobis",)
FOLDS = 5


def feature_values(record: Record, text: TrainingText) -> Values:
    """Returns the logarithms of the `combined` recipe's features that the record has."""
    positive = {
        "TU": record.best.mean("TU"),
        "KU": record.best.mean("KU"),
        "mahalanobis": float(text.encoder.distance(record.encoder_mean)),
        "unigram_surprisal": unigram_surprisal(record.source_ids, text.unigrams),
    }
    return {
        name: math.log(max(value, 1e-8)) for name, value in positive.items() if value is not None
    }


def cross_fitted_values(records: list[Record], unigrams: np.ndarray) -> list[Values]:
    """Returns each record's features, measured against the other records.

    A Gaussian finds its own sentences too near, so each is measured by one fitted without it.
    """
    without_fold = []
    for fold in range(FOLDS):
        others = [record for index, record in enumerate(records) if index % FOLDS != fold]
        without_fold.append(TrainingText.of_records(others, unigrams))
    return [
        feature_values(record, without_fold[index % FOLDS]) for index, record in enumerate(records)
    ]


def fit_scalings(
    values: list[Values],
    source_lengths: list[int],
    features: Sequence[str],
    length_adjusted: Sequence[str],
) -> Scalings:
    """Standardises each of the features that the model gives, and weighs them all alike."""
    names = [name for name in features if name in values[0]]
    log_lengths = np.log(source_lengths)
    scalings = {}
    for name in names:
        column = np.array([sentence[name] for sentence in values])
        slope = 0.0
        if name in length_adjusted and np.ptp(log_lengths):
            slope = np.polyfit(log_lengths, column, 1)[0]
        column -= slope * log_lengths
        scalings[name] = {
            "slope": slope,
            "mean": column.mean(),
            "std": max(column.std(), 1e-6),
            "weight": 1 / len(names),
        }
    return scalings


def weighted_sum(values: Values, source_length: int, scalings: Scalings) -> float:
    """Returns ood_score. A feature that other decoding settings do not give counts as typical."""
    log_length = math.log(source_length)
    terms = []
    for name, scaling in scalings.items():
        if name in values:
            deviation = values[name] - scaling["slope"] * log_length - scaling["mean"]
            terms.append(scaling["weight"] * deviation / scaling["std"])
    return float(sum(terms))
