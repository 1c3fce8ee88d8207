"""The old home of `read_architecture`."""

from spa_nmt.models.families import read_architecture

__all__ = ["read_architecture"]
