"""How well a score finds bad translations: the quality of those that it is most certain of.

`doubt` is each sentence's score, where higher is less certain. `statistics` come from `Bleu`.
"""

import numpy as np

from spa_nmt.evaluation.bleu import from_sums

FRACTIONS = np.arange(1, 21) / 20  # the shares of a set at which its curve is drawn


def most_certain_first(doubt: np.ndarray) -> np.ndarray:
    """Returns the sentences' indices in that order.

    Ties fall in a seeded random order, so that the order of a mixed set gives nothing away.
    """
    shuffled = np.random.default_rng(0).permutation(len(doubt))
    return shuffled[np.argsort(doubt[shuffled], kind="stable")]


def retention_curve(statistics: np.ndarray, doubt: np.ndarray) -> np.ndarray:
    """Returns the corpus BLEU of the most certain share of the sentences, for each of FRACTIONS."""
    kept_counts = np.maximum(1, np.round(FRACTIONS * len(doubt)).astype(int))
    running_sums = statistics[most_certain_first(doubt)].cumsum(0)
    return from_sums(running_sums[kept_counts - 1])


def resampled_area(statistics: np.ndarray, doubt: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Returns the mean of the retention curve, for each row of counts of the sentences."""
    areas = []
    for row in counts:
        resample = np.repeat(np.arange(len(doubt)), row.astype(int))
        areas.append(retention_curve(statistics[resample], doubt[resample]).mean())
    return np.array(areas)


def random_curve(statistics: np.ndarray, orders: int = 50) -> np.ndarray:
    """Returns the mean retention curve of that many random orders."""
    draws = np.random.default_rng(0).random((orders, len(statistics)))
    return np.mean([retention_curve(statistics, doubt) for doubt in draws], 0)


def rejection_ratio(quality: np.ndarray, doubt: np.ndarray) -> float | None:
    """Returns the prediction-rejection ratio (Malinin, 2019), or None if quality is constant.

    It is 0 for a random order and 1 for the best one. Rejected sentences count as corrected, and
    the ratio is of the areas between each order's error curve and the random order's.
    """
    if not np.ptp(quality):
        return None

    def area(order: np.ndarray) -> float:
        return float((quality[order] - quality.mean()).cumsum().sum())

    return area(most_certain_first(doubt)) / area(np.argsort(-quality))
