"""The threshold behind `accepted`, by fixed-sequence testing of exact binomial bounds."""

import math

import numpy as np

CONFIDENCE = 0.9
SHARES = np.arange(1, 41) / 40  # of the rows that each threshold would accept


def binomial_tail(bad: int, count: int, risk: float) -> float:
    """The chance of at most `bad` among `count` rows, were each bad with probability `risk`."""
    log_choices = (
        math.lgamma(count + 1) - math.lgamma(k + 1) - math.lgamma(count - k + 1)
        for k in range(bad + 1)
    )
    return sum(
        math.exp(own + k * math.log(risk) + (count - k) * math.log1p(-risk))
        for k, own in enumerate(log_choices)
    )


def safe_threshold(
    seen: tuple[np.ndarray, np.ndarray], held_out: tuple[np.ndarray, np.ndarray], risk: float
) -> float | None:
    """The lowest threshold above which at most `risk` of the rows are bad, or None. Each pair is scores and badness.

    The seen rows alone fix the order of the tests: first the threshold that is likeliest to pass, then ever lower
    ones, until one fails. So the chance of passing any unsafe one is at most 1 - CONFIDENCE.
    """
    thresholds = np.quantile(seen[0], 1 - SHARES)
    rates = np.array(
        [(seen[1][seen[0] >= own].sum() + 1) / ((seen[0] >= own).sum() + 2) for own in thresholds]
    )
    found = None
    for threshold in thresholds[((risk - rates) * np.sqrt(SHARES)).argmax() :]:
        accepted = held_out[1][held_out[0] >= threshold]
        if binomial_tail(int(accepted.sum()), len(accepted), risk) > 1 - CONFIDENCE:
            break
        found = float(threshold)
    return found
