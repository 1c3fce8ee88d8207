"""Filters for training pairs. Each gives the name under which a dropped pair is counted, or None."""

from spa_nmt.data.reader import REPLACEMENT

MAX_CHARACTERS = 10_000


def text_fault(source: str, target: str, drop_copies: bool) -> str | None:
    """Before tokenisation."""
    if REPLACEMENT in source or REPLACEMENT in target:
        return "invalid_utf8"
    if not source.strip() or not target.strip():
        return "empty"
    if max(len(source), len(target)) > MAX_CHARACTERS:
        return "too_long"
    return "copy" if drop_copies and source.strip() == target.strip() else None


def length_fault(source_words: int, target_words: int, max_words: int, max_ratio: float) -> str | None:
    """After tokenisation, as Moses's clean-corpus-n."""
    shorter, longer = sorted((source_words, target_words))
    if shorter == 0:
        return "empty"
    if longer > max_words:
        return "too_long"
    return "length_ratio" if longer > max_ratio * shorter else None
