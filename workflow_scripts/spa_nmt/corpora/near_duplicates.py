"""Finds sentences that nearly repeat each other, to keep them together or to take only one."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise

import regex

from spa_nmt.segments.words import is_unspaced

# Two sentences are near duplicates when their sets of words have this Jaccard similarity.
NEAR = 0.7
_LETTERS = regex.compile(r"[\p{L}\p{M}\p{N}_]+")


def _word_set(sentence: str) -> frozenset[str]:
    """In a script without spaces, each two neighbouring characters stand for a word."""
    words: set[str] = set()
    for run in _LETTERS.findall(sentence.lower()):
        if is_unspaced(run) and len(run) > 1:
            words.update(map("".join, pairwise(run)))
        else:
            words.add(run)
    return frozenset(words or [sentence.strip()])


class NearDuplicates:
    """A growing list of sentences, which is searched for those that nearly repeat another."""

    def __init__(self, sentences: Iterable[str] = ()) -> None:
        self._word_sets: list[frozenset[str]] = []
        self._places_with: dict[str, list[int]] = defaultdict(list)
        for sentence in sentences:
            self.add(sentence)

    def add(self, sentence: str) -> None:
        words = _word_set(sentence)
        for word in words:
            self._places_with[word].append(len(self._word_sets))
        self._word_sets.append(words)

    def places_near(self, sentence: str) -> Iterator[int]:
        """Yields the place in the list of each near duplicate of this sentence, in order."""
        words = _word_set(sentence)
        # A near duplicate lacks at most 1 - NEAR of these words, so it has one of any larger share.
        enough = int((1 - NEAR) * len(words)) + 1
        rarest = sorted((self._places_with.get(word, []) for word in words), key=len)[:enough]
        for place in sorted({place for places in rarest for place in places}):
            others = self._word_sets[place]
            if len(words & others) >= NEAR * len(words | others):
                yield place

    def has_one_near(self, sentence: str) -> bool:
        return next(self.places_near(sentence), None) is not None


def near_duplicate_groups(sentences: Iterable[str]) -> list[list[str]]:
    """Returns groups in which a chain of near duplicates leads from any sentence to any other."""
    ordered = sorted(set(sentences))
    duplicates = NearDuplicates(ordered)
    grouped: set[int] = set()
    groups = []
    for start in range(len(ordered)):
        if start in grouped:
            continue
        grouped.add(start)
        group = [start]
        for member in group:  # which grows as it is read
            joining = set(duplicates.places_near(ordered[member])) - grouped
            grouped |= joining
            group += joining
        groups.append([ordered[place] for place in sorted(group)])
    return groups
