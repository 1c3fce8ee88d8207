"""Fused CPU loops over the vocabulary. Each has a torch twin, which runs wherever `fusable` says no."""

from spa_nmt.kernels.library import call, fusable, scratch

__all__ = ["call", "fusable", "scratch"]
