"""Joins a judge's penalty and our own risk into one risk."""

import math

import numpy as np

from spa_nmt.review.adaptation import Adaptation, check_sound_count, fit_adaptation
from spa_nmt.review.judges.base import MOST_PENALTY
from spa_nmt.review.risks import threshold_at

JUDGE_WEIGHT = 0.7
PENALTY_SCALE = 3.5  # at which one major error marks a row, however low our own risk is
MIDDLE = 0.5  # where both opinions have their threshold as they are mixed


def doubt_of(penalty: float) -> float:
    """Returns 1 - exp(-penalty / PENALTY_SCALE), since a first error says more than a third."""
    return 1 - math.exp(-penalty / PENALTY_SCALE)


def tempered(penalty: float, excused_penalty: float) -> float:
    """Shrinks a harsh judge's penalties until the excused one gives a doubt of MIDDLE at most.

    Such a doubt cannot mark a row that we do not mark ourselves.
    """
    harmless = -PENALTY_SCALE * math.log(1 - MIDDLE)
    return penalty * harmless / max(excused_penalty, harmless)


def rescaled(value: float, old_threshold: float, new_threshold: float) -> float:
    """Stretches [0, 1] so that one threshold falls on the other, straight on either side of it."""
    if value > old_threshold:
        return new_threshold + (1 - new_threshold) * (value - old_threshold) / (1 - old_threshold)
    return new_threshold * (value / old_threshold) if value else 0.0


def _mixed(own: float, penalty: float) -> float:
    return JUDGE_WEIGHT * doubt_of(penalty) + (1 - JUDGE_WEIGHT) * own


def _features(own_risk: float, penalty: float) -> np.ndarray:
    return np.array([own_risk, penalty / MOST_PENALTY])


def joined_risk(own_risk: float, penalty: float, threshold: float) -> float:
    """Returns a weighted mean of the two opinions, on the scale on which `threshold` marks."""
    own = rescaled(own_risk, threshold, MIDDLE)
    return rescaled(_mixed(own, penalty), MIDDLE, threshold)


def adapted_risk(
    join: Adaptation, own_risk: float, penalty: float, threshold: float, false_alarm_rate: float
) -> float:
    """Works as `joined_risk` does, with the weights and the false alarms that labels gave."""
    risk = join.risk(_mixed(own_risk, penalty), _features(own_risk, penalty))
    return rescaled(risk, threshold_at(join.sound, false_alarm_rate), threshold)


def fit_join(
    own_risks: np.ndarray,
    penalties: np.ndarray,
    badness: np.ndarray,
    sound: np.ndarray,
    groups: np.ndarray,
) -> tuple[Adaptation, np.ndarray]:
    """Returns the join for `adapted_risk`, and each row's risk by a fit that never saw it."""
    check_sound_count(sound)
    mixed = np.array(list(map(_mixed, own_risks, penalties)))
    features = np.stack(list(map(_features, own_risks, penalties)))
    return fit_adaptation(mixed, features, badness, sound, groups)
