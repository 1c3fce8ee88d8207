"""Intervals and tests that cover the luck of training as well as the choice of sentences.

Two to five seeds are too few to resample: a bootstrap over them never leaves their range. So the
sentences give a bootstrap margin, the seeds give Student's, and the two are added in squares.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spa_nmt.evaluation import bootstrap
from spa_nmt.evaluation.student_t import critical_value, turning_point

ERROR_RATE = 0.05


class Limits(NamedTuple):
    """The least and the most that a figure can be. No interval reaches past them."""

    least: float
    most: float


UNLIMITED = Limits(-math.inf, math.inf)
PERCENT = Limits(0, 100)
SHARE = Limits(0, 1)
CORRELATION = Limits(-1, 1)


class Runs(NamedTuple):
    """Names a series of trainings. Systems with an equal one are paired seed by seed."""

    lineage: str
    seeds: int


@dataclass(frozen=True)
class Statistic:
    """A figure's mean over seeds, or a difference of such means, with how it varies."""

    resampled: np.ndarray  # [1 + resamples], as `bootstrap.resample_counts` orders them
    # What each series of trainings adds to the figure on the set itself, for each of its seeds.
    terms: Mapping[Runs, np.ndarray]
    limits: Limits

    @classmethod
    def of(
        cls, by_seed: Sequence[np.ndarray] | np.ndarray, limits: Limits, lineage: str = ""
    ) -> "Statistic":
        """Takes one system's figures, as [seeds, 1 + resamples]."""
        values = np.asarray(by_seed)
        return cls(values.mean(0), {Runs(lineage, len(values)): values[:, 0]}, limits)

    @classmethod
    def mean(cls, statistics: Sequence["Statistic"]) -> "Statistic":
        """Returns the mean of one system's statistics, such as its AUROC on several sets."""
        first = statistics[0]
        resampled = np.mean([statistic.resampled for statistic in statistics], 0)
        terms = {
            runs: np.mean([statistic.terms[runs] for statistic in statistics], 0)
            for runs in first.terms
        }
        return cls(resampled, terms, first.limits)

    def __sub__(self, other: "Statistic") -> "Statistic":
        terms = dict(self.terms)
        for runs, values in other.terms.items():
            terms[runs] = terms.get(runs, 0) - values
        limits = Limits(
            self.limits.least - other.limits.most, self.limits.most - other.limits.least
        )
        return Statistic(self.resampled - other.resampled, terms, limits)

    @property
    def value(self) -> float:
        return float(self.resampled[0])

    @property
    def by_seed(self) -> list[float]:
        """Each seed's own figure. A difference between systems that are not paired has none."""
        if sum(runs.seeds > 1 for runs in self.terms) > 1:
            return []
        return np.sum(np.broadcast_arrays(*self.terms.values()), 0).tolist()

    @property
    def two_std(self) -> float | None:
        return bootstrap.two_std(self.by_seed)

    def interval(self) -> tuple[float, float]:
        """Returns the 95% interval. Without spread among seeds, it is the bootstrap's own."""
        if not self._seed_margin(ERROR_RATE):
            return bootstrap.interval(self.resampled)
        low, high = self._ends(ERROR_RATE)
        return float(max(low, self.limits.least)), float(min(high, self.limits.most))

    def p_value(self) -> float:
        """Returns the least error rate at which the interval leaves out 0."""
        if not self._seed_margin(ERROR_RATE):
            return bootstrap.p_value(self.resampled)

        def leaves_out_zero(error_rate: float) -> bool:
            low, high = self._ends(error_rate)
            return low > 0 or high < 0

        least_resolved = 2 / len(self.resampled)
        return turning_point(leaves_out_zero, least_resolved, 1)

    def _seed_margin(self, error_rate: float) -> float:
        """Returns sqrt(sum of t^2 s^2 / n) over the series, each with the t of its own n seeds.

        Unlike Welch's pooled degrees of freedom, this keeps its level when n is 2 or 3.
        """
        margins = [
            critical_value(error_rate, runs.seeds - 1) * values.std(ddof=1) / math.sqrt(runs.seeds)
            for runs, values in self.terms.items()
            if np.ptp(values)
        ]
        return math.hypot(*margins)

    def _ends(self, error_rate: float) -> tuple[float, float]:
        low, high = np.quantile(self.resampled[1:], [error_rate / 2, 1 - error_rate / 2])
        seed_margin = self._seed_margin(error_rate)
        below = math.hypot(max(0, self.value - low), seed_margin)
        above = math.hypot(max(0, high - self.value), seed_margin)
        return self.value - below, self.value + above
