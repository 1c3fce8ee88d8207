"""The earlier name of `bleu_variance`."""

from spa_nmt.uncertainty.bleu_variance import disagreement

__all__ = ["disagreement"]
