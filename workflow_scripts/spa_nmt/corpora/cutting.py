"""Decides which pairs of a corpus to drop, from counts whose size does not depend on the corpus."""

from bisect import bisect_right
from typing import NamedTuple

import numpy as np

LEVELS = 10_000  # a risk is kept as a whole number of these steps
LEAST_WORDS = (1, 2, 3, 4, 6, 8, 11, 15, 20, 30, 50)  # of a source, in each class of lengths
SAFE_SHARE = 0.5  # of what a class would keep by `keep` alone; meaning cannot cost it more


def level_of(risk: float) -> int:
    return round(risk * LEVELS)


def length_class(words: int) -> int:
    return max(0, bisect_right(LEAST_WORDS, words) - 1)


def length_name(index: int) -> str:
    """Returns "3", "4 to 5" or "50 or more"."""
    least, *later = LEAST_WORDS[index:]
    if not later:
        return f"{least} or more"
    return str(least) if later[0] == least + 1 else f"{least} to {later[0] - 1}"


class Census(NamedTuple):
    """The judged pairs of a corpus, counted."""

    pairs: np.ndarray  # [length classes, LEVELS + 1]
    faulty: np.ndarray  # [length classes]: those in which a plain check has found a fault

    @classmethod
    def empty(cls) -> "Census":
        classes = len(LEAST_WORDS)
        return cls(np.zeros((classes, LEVELS + 1), np.int64), np.zeros(classes, np.int64))

    def add(self, length: int, level: int, has_fault: bool) -> None:
        self.pairs[length, level] += 1
        if has_fault:
            self.faulty[length] += 1


def drops_over(census: Census, max_risk: float) -> np.ndarray:
    """Returns how many pairs to drop in each of the census's cells: all those over a risk."""
    return census.pairs * (np.arange(LEVELS + 1) / LEVELS > max_risk)


def drops_to_keep(census: Census, kept_count: int, threshold: float) -> np.ndarray:
    """Returns how many pairs to drop in each cell, so that `kept_count` are left.

    Pairs over the reviewer's threshold go first, the worst of them first. Then each class of
    lengths loses the same share of the rest. Each has a safe part, which is never dropped.
    """
    sizes = census.pairs.sum(1)
    total = int(sizes.sum())
    if kept_count >= total:
        return np.zeros_like(census.pairs)
    safe = np.minimum((SAFE_SHARE * kept_count / total * sizes).astype(int), sizes - census.faulty)
    droppable = _worst(census.pairs, sizes - safe)
    marked = drops_over(Census(droppable, census.faulty), threshold)
    count = total - kept_count
    if marked.sum() < count:
        unmarked = (droppable - marked).sum(1)
        return _worst(droppable, marked.sum(1) + _shared(count - int(marked.sum()), unmarked))
    (by_level,) = _worst(marked.sum(0, keepdims=True), np.array([count]))
    last_level = np.flatnonzero(by_level)[0]
    drops = marked * (by_level > 0)
    drops[:, last_level] = _shared(int(by_level[last_level]), marked[:, last_level])
    return drops


def _worst(pairs: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Takes so many of each row's pairs, from the highest level down."""
    at_higher_levels = pairs.sum(1, keepdims=True) - pairs.cumsum(1)
    return (counts[:, None] - at_higher_levels).clip(0, pairs)


def _shared(count: int, sizes: np.ndarray) -> np.ndarray:
    """Divides a count in proportion to the sizes, in whole numbers that add up to it."""
    running_sizes = [0, *sizes.cumsum().tolist()]
    return np.diff([count * size // running_sizes[-1] for size in running_sizes])


class Cut:
    """Is asked about each pair in turn. Where it drops part of a cell, it does so evenly."""

    def __init__(self, census: Census, drops: np.ndarray) -> None:
        self._pairs = census.pairs.tolist()
        self._drops = drops.tolist()
        self._seen = np.zeros_like(drops).tolist()

    def drops(self, length: int, level: int) -> bool:
        pairs = self._pairs[length][level]
        drops = self._drops[length][level]
        seen = self._seen[length][level]
        self._seen[length][level] += 1
        return (seen + 1) * drops // pairs > seen * drops // pairs
