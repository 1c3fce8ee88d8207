"""The old home of `train`."""

from spa_nmt.training import train

__all__ = ["train"]
