"""A seeded bootstrap over sentences. Every system meets the same resamples, so differences are paired."""

from typing import Any

import numpy as np


def resample_counts(sentences: int, resamples: int, stream: int = 0) -> np.ndarray:
    """How often each resample holds each sentence, [1 + resamples, sentences]. Row 0 is the set itself."""
    draws = np.random.default_rng([12345, stream]).multinomial(
        sentences, np.full(sentences, 1 / sentences), resamples
    )
    return np.vstack([np.ones(sentences), draws])


def interval(values: np.ndarray) -> tuple[float, float]:
    """The 95% percentile interval of a statistic, given for each row of `resample_counts`."""
    low, high = np.percentile(values[1:], [2.5, 97.5])
    return float(low), float(high)


def resampled_ranks(values: np.ndarray, counts: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """For each row of counts of the values, how many lie below each query, with half of those equal to it."""
    order = np.argsort(values)
    at_most = np.pad(counts[:, order].cumsum(1), ((0, 0), (1, 0)))
    below, up_to = (
        at_most[:, np.searchsorted(values[order], queries, side)] for side in ("left", "right")
    )
    return (below + up_to) / 2


def resampled_rank_correlation(
    first: np.ndarray, second: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """Spearman's, for each row of counts of the sentences. Ties share their mean rank; a constant gives 0."""

    def centred_ranks(values: np.ndarray) -> np.ndarray:
        return resampled_ranks(values, counts, values) - counts.sum(1, keepdims=True) / 2

    x, y = centred_ranks(first), centred_ranks(second)
    return (counts * x * y).sum(1) / np.sqrt(
        (counts * x * x).sum(1) * (counts * y * y).sum(1)
    ).clip(1e-12)


def two_std(values: list[float] | np.ndarray) -> float | None:
    """Twice the sample standard deviation over seeds; none for one seed."""
    return float(2 * np.std(values, ddof=1)) if len(values) > 1 else None


def paired(values: np.ndarray, baseline: np.ndarray) -> dict[str, Any]:
    """The difference from a baseline, its interval, and the two-sided p-value of no difference."""
    difference = values - baseline
    low, high = interval(difference)
    against = min((difference[1:] <= 0).sum(), (difference[1:] >= 0).sum())
    p_value = min(1.0, 2 * (against + 1) / len(difference))
    return {
        "vs_deep_ensemble": float(difference[0]),
        "vs_ci_low": low,
        "vs_ci_high": high,
        "p_value": float(p_value),
    }
