"""The tables of results and their figures, made from decode records alone. Each is one module."""

from spa_nmt.tables.registry import TABLES

__all__ = ["TABLES"]
