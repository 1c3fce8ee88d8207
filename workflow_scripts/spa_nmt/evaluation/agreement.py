"""How well a score agrees with people's judgements.

`quality` holds each sentence's label, where higher is better, and `doubt` its score, where higher
is less certain. `counts` is [rows, sentences], as `bootstrap.resample_counts` gives it, and each
statistic is returned for each of its rows.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from spa_nmt.evaluation.bootstrap import interval, resample_counts, resampled_rank_correlation
from spa_nmt.evaluation.retention import most_certain_first
from spa_nmt.evaluation.seeds import CORRELATION, SHARE, Statistic

# Each of these metrics is the share of bad sentences caught by reviewing this share of all.
CAUGHT_METRICS = {"caught_5": 0.05, "caught_10": 0.1, "caught_20": 0.2}


class Estimate(NamedTuple):
    """One metric of one measure, with its 95% interval."""

    measure: str
    metric: str
    value: float
    ci_low: float
    ci_high: float


def group_counts(groups: np.ndarray, resamples: int) -> np.ndarray:
    """Returns counts that resample whole groups, given each sentence's group number."""
    return resample_counts(groups.max() + 1, resamples)[:, groups]


def _centred(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Returns the values less their mean under each row of counts, as [rows, sentences]."""
    return values - (counts @ values / counts.sum(1))[:, None]


def pearson(first: np.ndarray, second: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Returns Pearson's correlation, which is taken as 0 if either side is constant."""
    x = _centred(first, counts)
    y = _centred(second, counts)
    spread = np.sqrt((counts * x * x).sum(1) * (counts * y * y).sum(1))
    return (counts * x * y).sum(1) / np.where(spread > 1e-12, spread, np.inf)


def resampled_rejection_ratio(
    quality: np.ndarray, doubt: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """Returns `retention.rejection_ratio` of each resample, without writing the resample out."""
    gains = _centred(quality, counts)

    def area(order: np.ndarray) -> np.ndarray:
        copies = counts[:, order]
        # A sentence adds its gain to the curve from its place on. Copies share their mean place.
        steps_left = copies.sum(1, keepdims=True) - copies.cumsum(1) + (copies + 1) / 2
        return (copies * steps_left * gains[:, order]).sum(1)

    return area(most_certain_first(doubt)) / area(np.argsort(-quality)).clip(1e-12)


def caught(bad: np.ndarray, doubt: np.ndarray, counts: np.ndarray, share: float) -> np.ndarray:
    """Returns the share of the bad sentences that lie among the least certain `share` of all."""
    order = most_certain_first(doubt)[::-1]
    copies = counts[:, order]
    budget_left = share * copies.sum(1, keepdims=True) - copies.cumsum(1) + copies
    reviewed = budget_left.clip(0, copies)
    return reviewed @ bad[order] / (counts @ bad).clip(1e-12)


def confusion(bad: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """Counts the true negatives, false positives, false negatives and true positives."""
    return np.bincount(2 * np.asarray(bad, int) + marked, minlength=4)


def matthews(cells: np.ndarray) -> np.ndarray:
    """Returns Matthews' correlation, from [..., 4] counts in the order of `confusion`."""
    tn, fp, fn, tp = np.moveaxis(cells.astype(float), -1, 0)
    return (tp * tn - fp * fn) / np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)).clip(1e-12)


def metrics(
    quality: np.ndarray, bad: np.ndarray, doubt: np.ndarray, counts: np.ndarray
) -> dict[str, np.ndarray]:
    """Returns every metric. Certainty is correlated with quality, so that higher is better."""
    values = {
        "pearson": pearson(-doubt, quality, counts),
        "spearman": resampled_rank_correlation(-doubt, quality, counts),
        "rejection_ratio": resampled_rejection_ratio(quality, doubt, counts),
    }
    for metric, share in CAUGHT_METRICS.items():
        values[metric] = caught(bad, doubt, counts, share)
    return values


def statistics(
    runs: list[dict[str, np.ndarray]], quality: np.ndarray, bad: np.ndarray, counts: np.ndarray
) -> Iterator[tuple[str, str, Statistic]]:
    """Yields a measure, a metric and its statistic, for each measure that all the runs have."""
    for measure in runs[0]:
        if not all(measure in run for run in runs):
            continue
        by_run = [metrics(quality, bad, run[measure], counts) for run in runs]
        for metric in by_run[0]:
            limits = SHARE if metric in CAUGHT_METRICS else CORRELATION
            yield measure, metric, Statistic.of([run[metric] for run in by_run], limits)


def agreement(
    runs: list[dict[str, np.ndarray]], quality: np.ndarray, bad: np.ndarray, counts: np.ndarray
) -> Iterator[Estimate]:
    """Yields each of those statistics as its value and its interval."""
    for measure, metric, statistic in statistics(runs, quality, bad, counts):
        yield Estimate(measure, metric, statistic.value, *statistic.interval())


def chance(quality: np.ndarray, bad: np.ndarray, orders: int) -> Iterator[Estimate]:
    """Yields what a random order is expected to give, with the range of 95% of random orders."""
    rng = np.random.default_rng(0)
    whole_set = np.ones((1, len(quality)))
    # `interval` skips the first value, which is elsewhere that of the set itself.
    draws = [metrics(quality, bad, rng.random(len(quality)), whole_set) for _ in range(orders + 1)]
    for metric in draws[0]:
        values = np.concatenate([draw[metric] for draw in draws])
        yield Estimate("chance", metric, CAUGHT_METRICS.get(metric, 0.0), *interval(values))
