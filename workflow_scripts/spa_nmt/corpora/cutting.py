"""Decides which pairs of a corpus to drop, from counts whose size does not depend on the corpus."""

from bisect import bisect_right

import numpy as np

LEVELS = 10_000  # a risk is kept as a whole number of these steps
LEAST_WORDS = (1, 2, 3, 4, 6, 8, 11, 15, 20, 30, 50)  # of a source, in each class of lengths
SAFE_SHARE = 0.5  # of what a class would keep by `keep` alone; meaning cannot cost it more

Census = np.ndarray  # [groups, LEVELS + 1]: how many pairs each group has at each level of risk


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


def group_of(words: int, has_fault: bool) -> int:
    """Each class of lengths has a second group, for the pairs that a plain check has faulted."""
    return length_class(words) + has_fault * len(LEAST_WORDS)


def empty_census() -> Census:
    return np.zeros((2 * len(LEAST_WORDS), LEVELS + 1), np.int64)


def by_length(census: Census) -> list[int]:
    return census.reshape(2, len(LEAST_WORDS), -1).sum((0, 2)).tolist()


def drops_over(census: Census, max_risk: float) -> Census:
    """Counts the pairs to drop: all those over a risk."""
    return census * (np.arange(LEVELS + 1) / LEVELS > max_risk)


def drops_to_keep(census: Census, kept_count: int, threshold: float) -> Census:
    """Counts the pairs to drop, so that `kept_count` are left.

    Pairs over the reviewer's threshold go first, the worst of them first. Then each class of
    lengths loses the same share of the rest. The best of its pairs without a fault are safe.
    """
    sizes = census.sum(1)
    total = int(sizes.sum())
    if kept_count >= total:
        return np.zeros_like(census)
    safe = (SAFE_SHARE * kept_count / total * sizes).astype(int)
    safe[len(LEAST_WORDS) :] = 0
    droppable = _worst(census, sizes - safe)
    marked = drops_over(droppable, threshold)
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

    def __init__(self, census: Census, drops: Census) -> None:
        self._pairs = census.tolist()
        self._drops = drops.tolist()
        self._seen = np.zeros_like(drops).tolist()

    def drops(self, group: int, level: int) -> bool:
        pairs = self._pairs[group][level]
        drops = self._drops[group][level]
        seen = self._seen[group][level]
        self._seen[group][level] += 1
        return (seen + 1) * drops // pairs > seen * drops // pairs
