"""How well a score finds bad translations."""

import numpy as np

from spa_nmt.evaluation.bleu import from_sums

FRACTIONS = np.arange(1, 21) / 20


def most_certain_first(doubt: np.ndarray) -> np.ndarray:
    """Ties fall in a seeded random order, so the order of a mixed set gives nothing away."""
    shuffled = np.random.default_rng(0).permutation(len(doubt))
    return shuffled[np.argsort(doubt[shuffled], kind="stable")]


def retention_curve(statistics: np.ndarray, doubt: np.ndarray) -> np.ndarray:
    """Corpus BLEU of the most certain share of the sentences, for each of FRACTIONS."""
    kept = np.maximum(1, np.round(FRACTIONS * len(doubt)).astype(int))
    return from_sums(statistics[most_certain_first(doubt)].cumsum(0)[kept - 1])


def resampled_area(statistics: np.ndarray, doubt: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The mean of the retention curve, for each row of counts of the sentences."""
    resamples = (np.repeat(np.arange(len(doubt)), row.astype(int)) for row in counts)
    return np.array([retention_curve(statistics[own], doubt[own]).mean() for own in resamples])


def random_curve(statistics: np.ndarray, orders: int = 50) -> np.ndarray:
    draws = np.random.default_rng(0).random((orders, len(statistics)))
    return np.mean([retention_curve(statistics, doubt) for doubt in draws], 0)


def rejection_ratio(quality: np.ndarray, doubt: np.ndarray) -> float | None:
    """The prediction-rejection ratio: 0 for a random order and 1 for the oracle's; none if quality is constant.

    Rejected sentences count as corrected. The ratio is of the areas between each order's error curve and the
    random order's (Malinin, 2019).
    """

    def area(order: np.ndarray) -> float:
        return float((quality[order] - quality.mean()).cumsum().sum())

    return area(most_certain_first(doubt)) / area(np.argsort(-quality)) if np.ptp(quality) else None
