"""Errors of the kinds that translators make: each turns on a word, and leaves the rest fluent."""

import random
import re
from collections.abc import Callable, Iterator

from spa_nmt.training.reviewer import word_lists
from spa_nmt.training.reviewer.lexicon import (
    Lexicon,
    Link,
    Word,
    are_alike,
    foreign_words,
)
from spa_nmt.training.reviewer.reversals import in_the_case_of

# An English text and a foreign one that do not agree, and for each what would suit the other.
Mismatch = tuple[str, str, tuple[str, str]]

_PARTICLES = re.compile(
    "^(?:的[なに]?|[されし]+た|[のなにいく地])"
)  # that bind a modifier to its noun
# Languages choose the tenses and moods of questions and conditions differently.
_CONDITION = re.compile(r"\?|\b(?:if|when|once|only|before|after)\b", re.IGNORECASE)
_SHORT_TEXT = 2  # words


class Mistranslator:
    """Spoils one sound pair. Each kind's method returns None if the pair has nothing for it."""

    def __init__(
        self, english: str, foreign: str, language: str, lexicon: Lexicon, rng: random.Random
    ) -> None:
        self._english = english
        self._foreign = foreign
        self._language = language
        self._lexicon = lexicon
        self._dictionary = lexicon.dictionary(language)
        self._rng = rng
        self._links = self._dictionary.links(english, foreign)

    def mismatches(self, into_english: bool, is_software: bool) -> Iterator[tuple[str, Mismatch]]:
        """Tries each kind by its own chance, which is higher for those that few pairs allow."""
        is_short = len(self._english.split()) <= _SHORT_TEXT
        kinds: list[tuple[str, float, Callable[[], Mismatch | None]]] = [
            ("wrong_sense", 0.4 if is_software else 0.0, self.wrong_sense),
            ("wrong_term", 0.6 if is_short else 0.4, self.wrong_term),
            ("hypernym", 0.45, self.hypernym),
            ("dropped_modifier", 0.9, self.dropped_modifier),
            ("tense", 0.9, self.tense),
            ("untranslated", 0.4, self.left_foreign if into_english else self.left_english),
        ]
        for kind, chance, spoil in kinds:
            if self._rng.random() < chance and (mismatch := spoil()):
                yield kind, mismatch

    def wrong_sense(self) -> Mismatch | None:
        """Gives a word of interfaces an everyday sense, in English if the language has no list."""
        for link in self._shuffled_links():
            senses = word_lists.OTHER_SENSES.get(link.english.form)
            if not senses:
                continue
            if self._language not in senses:
                if self._rng.random() < 0.7:  # these few English words would soon be known by heart
                    return None
                edited = _replaced(self._english, link.english, senses["en"])
                return edited, self._foreign, (self._english, "")
            other = senses[self._language]
            if self._is_wrong_for(link, other.lower()):
                return self._with_foreign_word(link, other, senses["en"])
        return None

    def wrong_term(self) -> Mismatch | None:
        return self._with_another_word(
            lambda word: [
                relative
                for relative in self._lexicon.relatives(word)
                if not word_lists.are_near_synonyms(word, relative)
            ]
        )

    def hypernym(self) -> Mismatch | None:
        return self._with_another_word(lambda word: word_lists.HYPERNYMS.get(word, []))

    def dropped_modifier(self) -> Mismatch | None:
        if len(self._links) < 2 or word_lists.IMPLIED_MODIFIER.search(self._english):
            return None
        for english, foreign in self._shuffled_links():
            if english.form not in word_lists.MODIFIERS:
                continue
            rest = _PARTICLES.sub("", self._foreign[foreign.end :]).removeprefix("-")
            cut = _joined(self._foreign, self._foreign[: foreign.start], rest)
            plain = _joined(
                self._english, self._english[: english.start], self._english[english.end :]
            )
            if self._rng.random() < 0.25:  # so that a text need not look cut to lack a word
                return plain, self._foreign, (self._english, cut)
            return self._english, cut, (plain, self._foreign)
        return None

    def tense(self) -> Mismatch | None:
        if _CONDITION.search(self._english):
            return None
        for pattern, replacement in word_lists.TENSES:
            edited = re.sub(pattern, replacement, self._english, count=1)
            if edited != self._english:
                return edited, self._foreign, (self._english, "")
        return None

    def left_english(self) -> Mismatch | None:
        if not (run := self._untranslated_run()):
            return None
        mixed = _replaced(self._foreign, run.foreign, run.english.form)
        if mixed == self._english:  # a copy, which the plain checks find
            return None
        return self._english, mixed, ("", self._foreign)

    def left_foreign(self) -> Mismatch | None:
        if not (run := self._untranslated_run()):
            return None
        mixed = _replaced(self._english, run.english, run.foreign.form)
        if mixed == self._foreign:
            return None
        return mixed, self._foreign, (self._english, "")

    def _untranslated_run(self) -> Link | None:
        """Chooses words that translate each other, with no name or loan word at either end."""
        links = [
            link
            for link in self._links
            if self._dictionary.needs_translating(link)
            and link.english.form not in self._foreign.lower()
        ]
        if not links or len(self._links) < 2:
            return None
        first, last = sorted(self._rng.choices(links, k=2))
        english_end = last.english.end
        start = min(first.foreign.start, last.foreign.start)
        end = max(first.foreign.end, last.foreign.end)
        if first != self._links[0] and self._rng.random() < 0.3:  # the whole tail
            english_end, end = len(self._english), len(self._foreign)
        for english, foreign in self._links:  # both runs must hold the same links
            if (first.english.start <= english.start < english_end) != (
                start <= foreign.start < end
            ):
                return None
        english_run = self._english[first.english.start : english_end]
        return Link(
            Word(english_run, first.english.start, english_end),
            Word(self._foreign[start:end], start, end),
        )

    def _shuffled_links(self) -> list[Link]:
        return self._rng.sample(self._links, len(self._links))

    def _with_another_word(self, others_of: Callable[[str], list[str]]) -> Mismatch | None:
        """Puts the translation of another English word in the place of a word's own."""
        for link in self._shuffled_links():
            choices = [
                (other, forms)
                for other in others_of(link.english.form)
                if other[:4] not in self._english.lower()
                and (forms := self._dictionary.forms(other))
                and not self._dictionary.may_translate(other, link.foreign.form)
                and all(self._is_wrong_for(link, form) for form in forms)
            ]
            if choices:
                other, forms = self._rng.choice(choices)
                inflected_alike = [form for form in forms if form[-1] == link.foreign.form[-1]]
                form = (inflected_alike or forms)[0]
                return self._with_foreign_word(link, form, other)
        return None

    def _is_wrong_for(self, link: Link, form: str) -> bool:
        return not (
            self._dictionary.may_translate(link.english.form, form)
            or form == link.english.form
            or any(are_alike(form, word.form) for word in foreign_words(self._foreign))
        )

    def _with_foreign_word(self, link: Link, form: str, meaning: str) -> Mismatch:
        suiting = _replaced(self._english, link.english, meaning)
        return self._english, _replaced(self._foreign, link.foreign, form), (suiting, self._foreign)


def _replaced(text: str, word: Word, replacement: str) -> str:
    cased = in_the_case_of(text[word.start :], replacement)
    return text[: word.start] + cased + text[word.end :]


def _joined(model: str, before: str, after: str) -> str:
    """Closes the gap that a cut word has left."""
    joined = " ".join((before + after).split())
    return in_the_case_of(model, re.sub(r" (?=[.,])", "", joined).lstrip(", "))
