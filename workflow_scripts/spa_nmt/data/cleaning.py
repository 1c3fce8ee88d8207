"""Filters for training pairs. Each gives the name under which a dropped pair is counted, or None."""

import math
from collections import Counter
from collections.abc import Mapping

from spa_nmt.common.errors import SpaError
from spa_nmt.common.progress import log
from spa_nmt.data.reader import REPLACEMENT

MAX_CHARACTERS = 10_000
# The faults that point to a file read wrongly, and what to do about each.
UNUSABLE = {
    "invalid_utf8": "is not UTF-8: name the source's `encoding`, such as cp1252",
    "columns": "has too few or too many cells: check `separator`, `columns` and `quoted`",
    "empty": "has an empty side: check that the two sides line up",
}


def text_fault(source: str, target: str | None, drop_copies: bool) -> str | None:
    """Before tokenisation."""
    if target is None:
        return "columns"
    if REPLACEMENT in source or REPLACEMENT in target:
        return "invalid_utf8"
    if not source.strip() or not target.strip():
        return "empty"
    if max(len(source), len(target)) > MAX_CHARACTERS:
        return "too_long"
    return "copy" if drop_copies and source.strip() == target.strip() else None


def length_fault(
    source_words: int, target_words: int, max_words: int, max_ratio: float
) -> str | None:
    """After tokenisation, as Moses's clean-corpus-n."""
    shorter, longer = sorted((source_words, target_words))
    if shorter == 0:
        return "empty"
    if longer > max_words:
        return "too_long"
    return "length_ratio" if longer > max_ratio * shorter else None


class Tally:
    """One source's faults. Rows that are wholly blank are no part of its share of unusable pairs."""

    def __init__(self, name: str) -> None:
        self._name, self._pairs, self._unusable = name, 0, Counter[str]()
        self._examples: list[str] = []

    def add(self, number: int, source: str, target: str | None, fault: str | None) -> None:
        if fault == "empty" and not f"{source}{target}".strip():
            return
        self._pairs += 1
        if fault in UNUSABLE:
            self._unusable[fault] += 1
            if len(self._examples) < 3:
                self._examples.append(
                    f"  pair {number}, {source[:70]!r} / {(target or '')[:70]!r}, {UNUSABLE[fault]}"
                )

    def check(self, most: float) -> None:
        count = self._unusable.total()
        told = "\n".join(
            [
                f"{self._name}: {count:,} of {self._pairs:,} pairs cannot be used. For example:",
                *self._examples,
            ]
        )
        if count > most * self._pairs:
            share = math.ceil(100 * count / self._pairs) / 100
            raise SpaError(
                f"{told}\nThat is over {most:.0%}. To train without them, set `text.max_dropped: {share}`."
            )
        if count:
            log.warning(f"Warning: {told}")


def filter_warnings(kept: int, dropped: Mapping[str, int], most: float) -> list[str]:
    keys = {
        "too_long": "text.max_words",
        "length_ratio": "text.max_ratio",
        "copy": "text.drop_copies",
    }
    total = kept + sum(dropped.values())
    return [
        f"WARNING: the filter {name} dropped {count:,} of {total:,} training pairs ({count / total:.0%}). "
        f"Check that the two sides line up, and {keys[name]}."
        for name, count in dropped.items()
        if name in keys and count > most * total
    ]
