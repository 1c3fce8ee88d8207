"""What the likeliest few tokens tell of the entropy of a whole distribution."""

import math
from collections.abc import Sequence


def least_entropy(log_probs: Sequence[float], ceiling: float = 0.0) -> float:
    """Returns the least entropy that a distribution with these tokens can have.

    No other token has a log-probability above `ceiling`. With c = exp(ceiling), the rest
    r = 1 - sum_i p_i has the least entropy in as few tokens as possible: m = floor(r / c) that
    have c each, and one with s = r - m c. So

        H >= -sum_i p_i ln p_i - m c ln c - s ln s.
    """
    probabilities = [math.exp(log_prob) for log_prob in log_probs]
    listed = -sum(p * log_p for p, log_p in zip(probabilities, log_probs, strict=True) if p)
    rest = 1 - sum(probabilities)
    most = math.exp(ceiling)
    if rest <= 0 or not most:  # what is left over then comes from rounding
        return max(0.0, listed)
    last = rest % most
    return listed - (rest - last) * ceiling - (last * math.log(last) if last else 0.0)
