"""Which word translates which, as mined from how often sound translations hold both."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from difflib import SequenceMatcher
from functools import cached_property
from itertools import combinations, product
from typing import NamedTuple

import regex

from spa_nmt.training.reviewer.sources import Translations

_ENGLISH_WORD = re.compile(r"(?<![\w'’./-])[A-Za-z]{3,}(?![\w'’/-])")
_RUN = regex.compile(
    r"(?P<han>\p{Han}+)|[\p{Katakana}ー]{2,}|[[\p{L}\p{M}]--[\p{Han}\p{Hiragana}\p{Katakana}ー]]{2,}",
    regex.VERSION1,
)
_MOST_MEETINGS = 400_000  # of an English word and a foreign one, that are counted for one language
_LEAST_COUNT = 3
_LEAST_DICE = 0.15
_LEAST_USUAL_DICE = 0.4  # of a word's usual translation, without which none is put into a text
_COGNATE = 0.6  # the likeness of spelling from which two words look like one
_MOST_FILLERS = 40  # a gap that more words can fill says nothing about them
_KEPT_RELATIVES = 12
FUNCTION_WORDS = frozenset(
    """about after all also and any are because been before being both but can cannot could did does
    each for from had has have her here him his how into its just may might must none not now off
    only onto other our out over per please shall she should some such than that the their them then
    there these they this those too under until upon very via was were what when where whether which
    already always never while who why will with within without would yet you your""".split()
)


class Word(NamedTuple):
    """A word in lower case, and its place in a text."""

    form: str
    start: int
    end: int


class Link(NamedTuple):
    english: Word
    foreign: Word


def english_words(text: str) -> list[Word]:
    return [Word(match[0].lower(), *match.span()) for match in _ENGLISH_WORD.finditer(text)]


def foreign_words(text: str) -> list[Word]:
    """Takes any two or three Han characters for a word, since nothing shows where theirs end."""
    spans = []
    for run in _RUN.finditer(text):
        start, end = run.span()
        if run["han"] and end - start > 2:
            spans += [(at, at + size) for size in (2, 3) for at in range(start, end - size + 1)]
        else:
            spans.append((start, end))
    return [Word(text[start:end].lower(), start, end) for start, end in spans]


def are_alike(first: str, second: str) -> bool:
    """Says whether two words may be forms of one, or one may be a part of the other."""
    return first[:4] == second[:4] or first in second or second in first


class Dictionary:
    """The translations of English words in one language."""

    def __init__(self, pairs: dict[str, str]) -> None:
        english_counts = Counter[str]()
        foreign_counts = Counter[str]()
        meetings = Counter[tuple[str, str]]()
        counted = 0
        # Of the guesses at Han words, those that somewhere stand alone are likely to be words.
        runs = {run[0].lower() for run in _RUN.finditer("\n".join(pairs.values()))}
        for english in sorted(pairs, key=len):  # short texts say the most about their words
            ours = {word.form for word in english_words(english)}
            theirs = runs.intersection(word.form for word in foreign_words(pairs[english]))
            english_counts.update(ours)
            foreign_counts.update(theirs)
            meetings.update(product(ours, theirs))
            counted += len(ours) * len(theirs)
            if counted > _MOST_MEETINGS:
                break
        self._dice: dict[str, dict[str, float]] = {}
        self._meanings: dict[str, tuple[float, str]] = {}  # each foreign word's likeliest
        for (word, foreign), count in meetings.items():
            if count < _LEAST_COUNT:
                continue
            dice = 2 * count / (english_counts[word] + foreign_counts[foreign])
            if dice >= _LEAST_DICE:
                self._dice.setdefault(word, {})[foreign] = dice
                self._meanings[foreign] = max(self._meanings.get(foreign, (0.0, "")), (dice, word))
        self._borrowed = {
            word for word, count in english_counts.items() if meetings[word, word] > 0.03 * count
        }
        self._met = {pair for pair, count in meetings.items() if count > 1}

    def forms(self, word: str) -> list[str]:
        """Returns a word's usual translation and then its inflections, if it has a usual one."""
        dice = self._dice.get(word, {})
        ranked = sorted(dice, key=lambda foreign: (-dice[foreign], -len(foreign), foreign))
        if not ranked or dice[ranked[0]] < _LEAST_USUAL_DICE:
            return []
        if not are_alike(self.meaning(ranked[0]), word):
            return []
        return [foreign for foreign in ranked if foreign[:4] == ranked[0][:4]]

    def may_translate(self, word: str, foreign: str) -> bool:
        return (word, foreign) in self._met

    def translations(self, word: str) -> list[str]:
        return sorted(self._dice.get(word, ()))

    def meaning(self, foreign: str) -> str:
        """Returns the English word that a foreign one most likely translates, or nothing."""
        return self._meanings.get(foreign, (0.0, ""))[1]

    def needs_translating(self, link: Link) -> bool:
        """Says whether the English word is no loan word, and could not pass for its translation."""
        word = link.english.form
        return not (
            word in FUNCTION_WORDS
            or word in self._borrowed
            or SequenceMatcher(None, word, link.foreign.form).ratio() >= _COGNATE
        )

    def links(self, english: str, translation: str) -> list[Link]:
        """Pairs the words that are each other's best match, sorted by the English spelling."""
        theirs = foreign_words(translation)
        candidates = [
            (self._dice[ours.form][foreign.form], len(foreign.form), Link(ours, foreign))
            for ours in english_words(english)
            if ours.form in self._dice
            for foreign in theirs
            if foreign.form in self._dice[ours.form]
        ]
        links: list[Link] = []
        for *_, link in sorted(candidates, reverse=True):
            if not any(_collide(link, other) for other in links):
                links.append(link)
        return sorted(
            link for link in links if are_alike(self.meaning(link.foreign.form), link.english.form)
        )


def _collide(first: Link, second: Link) -> bool:
    return any(
        one.start < other.end and other.start < one.end
        for one, other in zip(first, second, strict=True)
    )


class Lexicon:
    """What some projects' translations together say about words."""

    def __init__(self, projects: Iterable[Translations]) -> None:
        self._pairs: Translations = defaultdict(dict)
        for translations in projects:
            for language, pairs in translations.items():
                self._pairs[language].update(pairs)
        self._dictionaries: dict[str, Dictionary] = {}

    def dictionary(self, language: str) -> Dictionary:
        if language not in self._dictionaries:
            self._dictionaries[language] = Dictionary(self._pairs.get(language, {}))
        return self._dictionaries[language]

    def relatives(self, word: str) -> list[str]:
        """Returns English words that fill the same gaps in messages, and mean something else."""
        return self._relatives.get(word, [])

    @cached_property
    def _relatives(self) -> dict[str, list[str]]:
        fillers = defaultdict(set)
        for message in {english.lower() for pairs in self._pairs.values() for english in pairs}:
            for form, start, end in english_words(message):
                if form not in FUNCTION_WORDS:
                    fillers[message[:start], message[end:].rstrip(".:!? ")].add(form)
        shared_gaps = Counter(
            pair
            for words in fillers.values()
            if len(words) <= _MOST_FILLERS
            for pair in combinations(sorted(words), 2)
        )
        relatives = defaultdict(list)
        for first, second in sorted(shared_gaps, key=lambda pair: (-shared_gaps[pair], pair)):
            if not are_alike(first, second) and not self._are_synonyms(first, second):
                relatives[first].append(second)
                relatives[second].append(first)
        return {word: others[:_KEPT_RELATIVES] for word, others in relatives.items()}

    def _are_synonyms(self, first: str, second: str) -> bool:
        """Says whether any language gives the two, as whole messages, one translation."""
        theirs = self._alone.get(second.removesuffix("s"), set())
        return not theirs.isdisjoint(self._alone.get(first.removesuffix("s"), ()))

    @cached_property
    def _alone(self) -> dict[str, set[tuple[str, str]]]:
        alone = defaultdict(set)
        for language, pairs in self._pairs.items():
            for english, translation in pairs.items():
                if " " not in english:
                    word = english.lower().strip(".:").removesuffix("s")
                    alone[word].add((language, translation.lower().strip(".:： ")))
        return alone
