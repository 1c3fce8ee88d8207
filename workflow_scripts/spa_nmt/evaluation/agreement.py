"""How well a score agrees with people. Each statistic is given for each row of counts of the sentences."""

from collections.abc import Iterator

import numpy as np

from spa_nmt.evaluation.bootstrap import interval, resample_counts, resampled_rank_correlation
from spa_nmt.evaluation.retention import most_certain_first

REVIEWED = (5, 10, 20)  # percent
Found = tuple[str, str, float, float, float]  # a measure, a metric, its value and its interval


def group_counts(groups: np.ndarray, resamples: int) -> np.ndarray:
    """Resamples of whole groups."""
    return resample_counts(groups.max() + 1, resamples)[:, groups]


def pearson(first: np.ndarray, second: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """A constant gives 0."""
    x, y = (values - (counts @ values / counts.sum(1))[:, None] for values in (first, second))
    spread = np.sqrt((counts * x * x).sum(1) * (counts * y * y).sum(1))
    return (counts * x * y).sum(1) / np.where(spread > 1e-12, spread, np.inf)


def resampled_rejection_ratio(
    quality: np.ndarray, doubt: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """`retention.rejection_ratio`: the mean place of the copies of a sentence stands for each of them."""

    def area(order: np.ndarray) -> np.ndarray:
        own = counts[:, order]
        after = own.sum(1, keepdims=True) - own.cumsum(1) + (own + 1) / 2
        return (own * after * (quality[order] - (counts @ quality / counts.sum(1))[:, None])).sum(1)

    return area(most_certain_first(doubt)) / area(np.argsort(-quality)).clip(1e-12)


def caught(bad: np.ndarray, doubt: np.ndarray, counts: np.ndarray, share: float) -> np.ndarray:
    """The share of the bad sentences that lie among the least certain `share` of all."""
    order = most_certain_first(doubt)[::-1]
    own = counts[:, order]
    reviewed = (share * own.sum(1, keepdims=True) - own.cumsum(1) + own).clip(0, own)
    return reviewed @ bad[order] / (counts @ bad).clip(1e-12)


def matthews(cells: np.ndarray) -> np.ndarray:
    """Matthews' correlation, from [..., 4] counts: true negatives, false positives, false negatives, true positives."""
    tn, fp, fn, tp = np.moveaxis(cells.astype(float), -1, 0)
    return (tp * tn - fp * fn) / np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)).clip(1e-12)


def confusion(bad: np.ndarray, marked: np.ndarray) -> np.ndarray:
    return np.bincount(2 * np.asarray(bad, int) + marked, minlength=4)


def metrics(
    quality: np.ndarray, bad: np.ndarray, doubt: np.ndarray, counts: np.ndarray
) -> dict[str, np.ndarray]:
    """Correlations are of certainty with quality, so that higher is better for every metric."""
    return {
        "pearson": pearson(-doubt, quality, counts),
        "spearman": resampled_rank_correlation(-doubt, quality, counts),
        "rejection_ratio": resampled_rejection_ratio(quality, doubt, counts),
        **{f"caught_{percent}": caught(bad, doubt, counts, percent / 100) for percent in REVIEWED},
    }


def agreement(
    runs: list[dict[str, np.ndarray]], quality: np.ndarray, bad: np.ndarray, counts: np.ndarray
) -> Iterator[Found]:
    """Of each measure, as a mean over runs."""
    for measure in (name for name in runs[0] if all(name in run for run in runs)):
        found = [metrics(quality, bad, run[measure], counts) for run in runs]
        for metric in found[0]:
            values = np.mean([own[metric] for own in found], 0)
            yield measure, metric, float(values[0]), *interval(values)


def chance(quality: np.ndarray, bad: np.ndarray, orders: int) -> Iterator[Found]:
    """What a random order is expected to give, and the range of 95% of them."""
    rng, whole = np.random.default_rng(0), np.ones((1, len(quality)))
    draws = [metrics(quality, bad, rng.random(len(quality)), whole) for _ in range(orders + 1)]
    for metric in draws[0]:
        expected = (
            float(metric.removeprefix("caught_")) / 100 if metric.startswith("caught") else 0.0
        )
        yield (
            "chance",
            metric,
            expected,
            *interval(np.concatenate([draw[metric] for draw in draws])),
        )
