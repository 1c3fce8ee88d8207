"""Turns sound translations into labelled examples, each beside wrong ones that are much like it."""

import random
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

from spa_nmt.training.reviewer import reversals
from spa_nmt.training.reviewer.corruptions import Corrupter
from spa_nmt.training.reviewer.lexicon import Lexicon
from spa_nmt.training.reviewer.mistranslations import Mistranslator
from spa_nmt.training.reviewer.near_misses import content_words, neighbours
from spa_nmt.training.reviewer.sources import Translations

SOUND = "sound"
REVERSED_SHARE = 0.2  # of the groups, in which English is the translation
PIVOTED_SHARE = 0.08  # in which neither side is English
_CORRUPTIONS = {"changed_word": 8, "omission": 5, "addition": 3, "unrelated": 2, "nonsense": 1}


class Example(NamedTuple):
    """A pair of texts. Where it is wrong, `mended` has for each side what would suit the other.

    The words by which a side differs from its mended form are the ones to point at. A mended form
    is empty where it is not known.
    """

    kind: str
    source: str
    translation: str
    mended: tuple[str, str] = ("", "")

    def reversed(self) -> "Example":
        return Example(self.kind, self.translation, self.source, (self.mended[1], self.mended[0]))


class Group(NamedTuple):
    """A sound example, which comes first, and the wrong ones made from it."""

    corpus: str
    languages: tuple[str, str]
    examples: list[Example]


def message_key(english: str) -> str:
    """Returns what two messages share if they differ only in case and punctuation."""
    return " ".join(re.findall(r"\w+", english.casefold()))


def is_held_out(english: str, share: float) -> bool:
    """Chooses by the text, so that a sentence is on the same side in every language."""
    return zlib.crc32(message_key(english).encode()) % 1000 < 1000 * share


def filtered(translations: Translations, keep: Callable[[str], bool]) -> Translations:
    """Keeps the chosen English texts, of those that have words and were really translated."""
    english_texts = {english for pairs in translations.values() for english in pairs}
    kept = {
        english for english in english_texts if re.search("[a-z]{2}", english) and keep(english)
    }
    return {
        language: {
            english: translation
            for english, translation in pairs.items()
            if english in kept and translation and translation.casefold() != english.casefold()
        }
        for language, pairs in translations.items()
    }


class ExampleMaker:
    """Makes the groups of one project or corpus.

    A software project is given the `lexicon` of all such projects, and its words are then taken to
    have their senses in software. Prose is given none, and has a lexicon of its own.
    """

    def __init__(
        self, corpus: str, translations: Translations, lexicon: Lexicon | None = None
    ) -> None:
        self._is_software = lexicon is not None
        self._lexicon = lexicon or Lexicon([translations])
        self._corpus = corpus
        self._translations = translations
        self._rng = random.Random(corpus)
        self._english = sorted({english for pairs in translations.values() for english in pairs})
        self._neighbours = neighbours(self._english)
        self._corrupters = {"en": Corrupter(self._english, self._rng)}

    @cached_property
    def _vocabulary(self) -> Counter[str]:
        return Counter(re.findall("[a-z]+", " ".join(self._english).lower()))

    def groups(self, language: str, share: float, any_direction: bool) -> Iterator[Group]:
        """Yields groups for about this share of a language's translations."""
        for english in self._translations[language]:
            if self._rng.random() >= share:
                continue
            direction = self._rng.random() if any_direction else 1.0
            if direction < PIVOTED_SHARE:
                yield self._pivoted(english, language)
                continue
            into_english = direction < PIVOTED_SHARE + REVERSED_SHARE
            examples = self._examples(english, language, into_english)
            if into_english:
                yield Group(self._corpus, (language, "en"), [pair.reversed() for pair in examples])
            else:
                yield Group(self._corpus, ("en", language), examples)

    def _pivoted(self, english: str, language: str) -> Group:
        """Puts the translation into another language, if there is one, in the place of English."""
        examples = self._examples(english, language)
        others = [
            other
            for other, pairs in self._translations.items()
            if other != language and english in pairs
        ]
        if not others:
            return Group(self._corpus, ("en", language), examples)
        source_language = self._rng.choice(others)
        sources = self._translations[source_language]
        replaced = [
            Example(kind, sources[english], translation, (sources.get(mended[0], ""), mended[1]))
            for kind, source, translation, mended in examples
            if source == english
        ]
        return Group(self._corpus, (source_language, language), replaced)

    def _examples(self, english: str, language: str, into_english: bool = False) -> list[Example]:
        right = self._translations[language][english]
        examples = [Example(SOUND, english, right), *self._near_misses(english, language)]
        for kind, edited in self._edits(english, "en"):
            if edited and content_words(edited) != content_words(english):
                examples.append(Example(kind, edited, right, (english, "")))
        for kind, edited in self._edits(right, language):
            if edited and message_key(edited) != message_key(right):
                examples.append(Example(kind, english, edited, ("", right)))
        mistranslator = Mistranslator(english, right, language, self._lexicon, self._rng)
        for kind, mismatch in mistranslator.mismatches(into_english, self._is_software):
            examples.append(Example(kind, *mismatch))
        return examples

    def _near_misses(self, english: str, language: str) -> list[Example]:
        """Takes the translation of the nearest other message, and sometimes of a further one."""
        pairs = self._translations[language]
        right = pairs[english]
        others = [
            other
            for other in self._neighbours[english]
            if other in pairs and message_key(pairs[other]) != message_key(right)
        ]
        chosen = others[:1]
        if others[1:] and self._rng.random() < 0.3:
            chosen.append(self._rng.choice(others[1:]))
        return [Example("near_miss", english, pairs[other], (other, right)) for other in chosen]

    def _edits(self, text: str, language: str) -> Iterator[tuple[str, str | None]]:
        rng = self._rng
        if rng.random() < 0.6:
            yield "negation", reversals.without_negation(text, language)
        if language == "en" and rng.random() < 0.4:
            yield "negation", reversals.with_english_negation(text)
        if language == "en" and rng.random() < 0.5:
            yield "opposite", reversals.with_english_opposite(text, self._vocabulary, rng)
        if rng.random() < (0.2 if language == "en" else 0.4):
            if language not in self._corrupters:
                texts = list(self._translations[language].values())
                self._corrupters[language] = Corrupter(texts, rng)
            (kind,) = rng.choices(list(_CORRUPTIONS), list(_CORRUPTIONS.values()))
            yield kind, getattr(self._corrupters[language], kind)(text)
