"""Fits the head that ships with the reviewer. `python -m spa_nmt.training.reviewer` runs it."""
