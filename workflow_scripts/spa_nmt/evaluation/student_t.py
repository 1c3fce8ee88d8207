"""Student's t distribution for whole degrees of freedom. The engine for adapters has no SciPy."""

import math
from collections.abc import Callable
from functools import cache

_HALVINGS = 40


def turning_point(is_past: Callable[[float], bool], low: float, high: float) -> float:
    """Returns where a condition that is false at `low` becomes true, by bisection."""
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        if is_past(middle):
            high = middle
        else:
            low = middle
    return high


def _central_mass(angle: float, freedom: int) -> float:
    """Returns P(|T| < sqrt(freedom) tan(angle)).

    That is the integral of cos^(freedom - 1) up to the angle, over its integral up to pi / 2.
    Integration by parts takes each to the one with two degrees fewer.
    """
    sine = math.sin(angle)
    cosine = math.cos(angle)
    first_power = 1 - freedom % 2
    part, whole = (sine, 1.0) if first_power else (angle, math.pi / 2)
    for power in range(first_power + 2, freedom, 2):
        part = (cosine ** (power - 1) * sine + (power - 1) * part) / power
        whole *= (power - 1) / power
    return part / whole


@cache
def critical_value(error_rate: float, freedom: int) -> float:
    """Returns the t for which P(|T| > t) is the error rate."""
    angle = turning_point(
        lambda angle: _central_mass(angle, freedom) >= 1 - error_rate, 0, math.pi / 2
    )
    return math.sqrt(freedom) * math.tan(angle)
