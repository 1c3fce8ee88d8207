"""How high the mean score of consecutive sentences goes in text like the calibration's.

Each ood_score becomes a normal score: the standard normal quantile of its rank among the
calibration's. That is bounded, so one wild sentence cannot speak for its neighbours. The mean of n
normal scores, less that of the calibration's m, is then taken to be normal, with the variance

    D(n) / n + D(m) / m + COLLECTION_SPREAD^2

where the design effect D is above 1, because the sentences of one document are alike.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from spa_nmt.uncertainty.calibration import Calibration

# These three were fitted to eleven collections of news (docs/studies/t5-study.md).
# Sentences k apart correlate by at least LIKENESS * exp(-k / DOCUMENT_LENGTH).
LIKENESS = 0.25
DOCUMENT_LENGTH = 15
# The standard deviation between the means of two collections of one kind, such as two years' news.
COLLECTION_SPREAD = 0.3
_LEAST_WINDOWS = 10  # that the calibration's text must hold, to show the spread of their means


def least_design_effect(count: int) -> float:
    """Returns D(n) = 1 + 2 sum_{k<n} (1 - k/n) rho phi^k, with phi = exp(-1 / DOCUMENT_LENGTH)."""
    phi = math.exp(-1 / DOCUMENT_LENGTH)
    weighted_lags = phi / (1 - phi) - phi * (1 - phi**count) / (count * (1 - phi) ** 2)
    return 1 + 2 * LIKENESS * weighted_lags


def _normal_quantiles(count: int) -> np.ndarray:
    return np.array([NormalDist().inv_cdf((rank + 0.5) / count) for rank in range(count)])


def _design_effects(normal_scores: np.ndarray) -> dict[int, float]:
    """Returns D(n) = n * (the mean square of the means of n neighbours), for n = 1, 2, 4 and on."""
    sums = np.cumsum([0, *normal_scores])
    effects = {1: 1.0}
    count = 2
    while count * _LEAST_WINDOWS <= len(normal_scores):
        window_sums = sums[count:] - sums[:-count]
        effects[count] = float(np.mean(window_sums**2) / count)
        count *= 2
    return effects


@dataclass(frozen=True)
class UsualText:
    """What a calibration shows of the scores of in-domain text."""

    scores: np.ndarray  # rising
    normal_scores: np.ndarray  # of each of those
    design_effects: dict[int, float]  # as measured on the calibration's text

    @classmethod
    def of(cls, calibration: Calibration) -> "UsualText | None":
        """Returns None if the calibration does not show how its scores are spread."""
        if calibration.held_out is not None:
            return cls.of_scores(calibration.held_out)
        # Its scores have a mean of 0, and the threshold is the one other point that is known.
        if calibration.threshold <= 0 or calibration.false_alarm_rate >= 0.5:
            return None
        spread = calibration.threshold / NormalDist().inv_cdf(1 - calibration.false_alarm_rate)
        quantiles = _normal_quantiles(calibration.sentences)
        return cls(spread * quantiles, quantiles, {1: 1.0})

    @classmethod
    def of_scores(cls, held_out: np.ndarray) -> "UsualText":
        """Takes the scores of in-domain sentences, in the order of their text."""
        scores = np.sort(held_out)
        quantiles = _normal_quantiles(len(scores))
        return cls(scores, quantiles, _design_effects(np.interp(held_out, scores, quantiles)))

    def normal_score(self, score: float) -> float:
        return float(np.interp(score, self.scores, self.normal_scores))

    def design_effect(self, count: int) -> float:
        """Returns D(n). A calibration on shuffled text shows none, so it has a floor."""
        measured = np.interp(count, list(self.design_effects), list(self.design_effects.values()))
        return max(float(measured), least_design_effect(count))

    def chance(self, total: float, count: int) -> float:
        """Returns how often so many sentences of usual text have normal scores of such a total."""
        variance = COLLECTION_SPREAD**2
        for size in (count, len(self.scores)):
            variance += self.design_effect(size) / size
        return math.erfc(total / count / math.sqrt(2 * variance)) / 2
