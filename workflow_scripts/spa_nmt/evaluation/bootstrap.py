"""A seeded bootstrap over sentences.

A resample is a row of counts: how often it holds each sentence. Every system meets the same
resamples, so differences between systems are paired.
"""

import numpy as np

SEED = 12345


def resample_counts(sentences: int, resamples: int, stream: int = 0) -> np.ndarray:
    """Returns [1 + resamples, sentences] counts, of which row 0 is the set itself.

    Sets that must be resampled independently of each other take different values of `stream`.
    """
    rng = np.random.default_rng([SEED, stream])
    draws = rng.multinomial(sentences, np.full(sentences, 1 / sentences), resamples)
    return np.vstack([np.ones(sentences), draws])


def interval(values: np.ndarray) -> tuple[float, float]:
    """Returns the 95% percentile interval of a statistic, given for each row of counts."""
    low, high = np.percentile(values[1:], [2.5, 97.5])
    return float(low), float(high)


def resampled_ranks(values: np.ndarray, counts: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """Returns, for each row of counts, how many values lie below each query. Ties count half."""
    order = np.argsort(values)
    # Column k is how many of the resample's values are among the k smallest.
    running_counts = np.pad(counts[:, order].cumsum(1), ((0, 0), (1, 0)))
    below = running_counts[:, np.searchsorted(values[order], queries, "left")]
    below_or_equal = running_counts[:, np.searchsorted(values[order], queries, "right")]
    return (below + below_or_equal) / 2


def resampled_rank_correlation(
    first: np.ndarray, second: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """Returns Spearman's correlation for each row of counts.

    Ties share their mean rank, and a constant gives 0.
    """
    middle_rank = counts.sum(1, keepdims=True) / 2
    x = resampled_ranks(first, counts, first) - middle_rank
    y = resampled_ranks(second, counts, second) - middle_rank
    spread = np.sqrt((counts * x * x).sum(1) * (counts * y * y).sum(1))
    return (counts * x * y).sum(1) / spread.clip(1e-12)


def two_std(values: list[float] | np.ndarray) -> float | None:
    """Returns twice the sample standard deviation over seeds, or None for one seed."""
    return float(2 * np.std(values, ddof=1)) if len(values) > 1 else None


def p_value(difference: np.ndarray) -> float:
    """Returns the two-sided p-value of no difference, given one for each row of counts."""
    smaller_tail = min((difference[1:] <= 0).sum(), (difference[1:] >= 0).sum())
    return float(min(1.0, 2 * (smaller_tail + 1) / len(difference)))
