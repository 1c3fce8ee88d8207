"""The old place of budgets and summaries, for the modules that still import them from here."""

from spa_nmt.review.budget import within_budget
from spa_nmt.review.summary import Summary

__all__ = ["Summary", "within_budget"]
