"""The old home of `build_trainer`."""

from spa_nmt.training.fairseq.setup import build_trainer

__all__ = ["build_trainer"]
