"""The threshold that flags a chosen share of in-domain sentences, whatever their scores are."""

import math

from spa_nmt.common.errors import SpaError


def check_rate(rate: float) -> None:
    if not 1e-6 <= rate < 1:
        raise SpaError(
            f"The false-alarm rate must lie between 0 and 1, as 0.05 does; {rate} does not."
        )


def scores_needed(false_alarm_rate: float) -> int:
    """Returns how many held-out scores it takes to set a threshold for this rate."""
    return math.ceil(1 / false_alarm_rate)


def conformal_threshold(scores: list[float], false_alarm_rate: float) -> float:
    """Returns the ceil((n + 1)(1 - rate))-th smallest of n scores.

    A new score from the same source of text exceeds it at most as often as the rate says.
    """
    rounding_slack = 1e-9
    rank = math.ceil((len(scores) + 1) * (1 - false_alarm_rate) - rounding_slack)
    return sorted(scores)[rank - 1]
