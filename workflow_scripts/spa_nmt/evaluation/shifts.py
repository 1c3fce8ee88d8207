"""The earlier name of `shifts_challenge`."""

from spa_nmt.evaluation.shifts_challenge import MOST_HYPOTHESES, confidences

__all__ = ["MOST_HYPOTHESES", "confidences"]
