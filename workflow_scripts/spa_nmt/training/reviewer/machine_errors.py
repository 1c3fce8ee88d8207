"""Small models' translations of the catalogues, labelled by how they part from the human ones."""

import random
import re
import tempfile
from pathlib import Path
from typing import NamedTuple

from spa_nmt.common.hub import HubModel
from spa_nmt.common.progress import log
from spa_nmt.models.exporting import from_huggingface, from_language_model
from spa_nmt.text.prompts import Prompt
from spa_nmt.training.reviewer import word_lists
from spa_nmt.training.reviewer.examples import SOUND, Example, Group, message_key
from spa_nmt.training.reviewer.lexicon import (
    FUNCTION_WORDS,
    Dictionary,
    Lexicon,
    Link,
    Word,
    are_alike,
    english_words,
    foreign_words,
)
from spa_nmt.training.reviewer.reversals import without_negation
from spa_nmt.training.reviewer.sources import Translations, readable
from spa_nmt.translate.translator import Translator

MACHINE = "machine"
T5 = "google-t5/t5-small"
SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
_PROMPT_EXAMPLES = 5
_MOST_WORDS = 12
_LONG_WORD = 4  # letters; shorter words are mostly articles and prepositions
_PLAIN = re.compile(r"[A-Z][a-z]+(?:,? [A-Za-z'-]+)*[.?!]?")


class Job(NamedTuple):
    """A model, the languages that it translates between, and its share of the strings."""

    model: str
    languages: tuple[str, str]
    share: float

    @property
    def foreign(self) -> str:
        return self.languages[self.languages[0] == "en"]


JOBS = (
    Job(T5, ("en", "de"), 0.44),
    Job(T5, ("en", "fr"), 0.38),
    Job(T5, ("en", "ro"), 0.16),
    Job(SMOLLM, ("de", "en"), 0.01),  # it writes no other language well enough to mislead
    Job(SMOLLM, ("fr", "en"), 0.01),
)


def machine_groups(projects: dict[str, Translations], strings: int) -> list[Group]:
    """Translates so many strings, and returns groups for those on which the rule is sure."""
    lexicon = Lexicon(projects.values())
    groups = []
    for job in JOBS:
        chosen = _chosen_pairs(projects, job, _PROMPT_EXAMPLES + round(strings * job.share))
        shown, pairs = chosen[:_PROMPT_EXAMPLES], chosen[_PROMPT_EXAMPLES:]
        outputs = _translated(job, [source for source, _ in pairs], shown)
        dictionary = lexicon.dictionary(job.foreign)
        for (source, human), machine in zip(pairs, outputs, strict=True):
            if examples := labelled(source, human, machine, job.languages, dictionary):
                groups.append(Group(job.model, job.languages, examples))
    return groups


def _chosen_pairs(projects: dict[str, Translations], job: Job, count: int) -> list[tuple[str, str]]:
    """Draws short sources with their human translations, of those that have no placeholder."""
    pairs = {
        english: foreign
        for translations in projects.values()
        for english, foreign in translations.get(job.foreign, {}).items()
        if len(english.split()) <= _MOST_WORDS and _PLAIN.fullmatch(english)
    }
    chosen = random.Random(job.foreign).sample(sorted(pairs.items()), min(count, len(pairs)))
    return (
        chosen if job.languages[0] == "en" else [(foreign, english) for english, foreign in chosen]
    )


def _translated(job: Job, sources: list[str], examples: list[tuple[str, str]]) -> list[str]:
    log.info(f"{job.model} translates {len(sources):,} strings, {'-'.join(job.languages)}")
    model = HubModel.find(job.model, prefer_cache=True)
    with tempfile.TemporaryDirectory() as folder:
        bundle = Path(folder, "bundle")
        if job.model == T5:
            from_huggingface(model, job.languages, None, bundle)
        else:
            prompt = Prompt("Translate: {source}\nEnglish:", tuple(examples))
            from_language_model(model, job.languages, prompt, bundle)
        precision = "int8" if job.model == T5 else "auto"
        translator = Translator.load(bundle, "cpu", precision, beam=1, split=False)
        return [readable(row.translation) for row in translator.translate(sources)]


def labelled(
    source: str, human: str, machine: str, languages: tuple[str, str], dictionary: Dictionary
) -> list[Example]:
    """Returns a group's examples, or none if the model's wording may be a paraphrase."""
    if not machine or message_key(machine) in (message_key(source), message_key(human)):
        return []
    if languages[0] == "en":
        comparison = _Comparison(source, human, machine, languages[1], dictionary)
        lost, agrees = comparison.lost_words(), comparison.agrees()
    else:
        lost, agrees = _lost_in_english(source, human, machine, dictionary), False
    if not lost:
        return [Example(SOUND, source, machine)] if agrees else []
    suiting = source
    for word in sorted(lost, key=lambda word: -word.start):
        suiting = suiting[: word.start] + suiting[word.end :]
    wrong = Example(MACHINE, source, machine, (" ".join(suiting.split()), ""))
    return [Example(SOUND, source, human), wrong]


class _Comparison:
    """A model's translation of an English text, beside a human one."""

    def __init__(
        self, english: str, human: str, machine: str, language: str, dictionary: Dictionary
    ) -> None:
        self._links = dictionary.links(english, human)
        self._english = [word.form for word in english_words(english)]
        self._human = human.lower()
        self._machine = machine.lower()
        self._language = language
        self._dictionary = dictionary
        self._strangers = [word for word in _long_words(machine) if word not in _long_words(human)]

    def lost_words(self) -> list[Word]:
        """Returns the English words that the human translated and the model surely did not."""
        unlike = [
            link
            for link in self._links
            if link.english.form not in FUNCTION_WORDS
            and _stem(link.foreign.form) not in self._machine
        ]
        lost = [link for link in unlike if self._has_other_sense(link) or self._is_left(link)]
        missing = [link for link in unlike if link not in lost and self._is_missing(link)]
        # Where the model has words of its own, one missing word is too often a paraphrase.
        if len(missing) > 1 or not self._strangers:
            lost += missing
        return [link.english for link in lost]

    def agrees(self) -> bool:
        """Says whether both have the same words, up to forms and order, and enough to show it."""
        texts = (self._human, self._machine)
        are_negated = {without_negation(text, self._language) is not None for text in texts}
        return (
            len(self._english) >= 3
            and len(are_negated) == 1
            and all(_stem(word) in self._machine for word in _long_words(self._human))
            and all(_stem(word) in self._human for word in self._strangers)
        )

    def _has_other_sense(self, link: Link) -> bool:
        senses = word_lists.OTHER_SENSES.get(link.english.form, {})
        return senses.get(self._language, "").lower() in self._strangers

    def _is_left(self, link: Link) -> bool:
        """One English word may be a loan, but hardly two."""
        left = set(self._english).intersection(self._strangers)
        is_among_several = link.english.form in left and len(left) > 1
        return is_among_several and self._dictionary.needs_translating(link)

    def _is_missing(self, link: Link) -> bool:
        word = link.english.form
        renderings = [word[:_LONG_WORD], *map(_stem, self._dictionary.translations(word))]
        if any(rendering in self._machine for rendering in renderings):
            return False
        return bool(self._dictionary.forms(word)) and not any(
            _stem(stranger) in link.foreign.form  # a separable verb
            or word_lists.are_near_synonyms(self._dictionary.meaning(stranger), word)
            for stranger in self._strangers
        )


def _long_words(text: str) -> list[str]:
    return [word.form for word in foreign_words(text) if len(word.form) >= _LONG_WORD]


def _lost_in_english(foreign: str, human: str, machine: str, dictionary: Dictionary) -> list[Word]:
    """Returns the foreign words whose meaning the model's English lacks."""
    written = [word.form for word in english_words(machine)]
    return [
        link.foreign
        for link in dictionary.links(human, foreign)
        if link.english.form not in FUNCTION_WORDS
        and not any(
            are_alike(word, link.english.form)
            or word_lists.are_near_synonyms(word, link.english.form)
            or link.foreign.form in dictionary.translations(word)
            for word in written
        )
    ]


def _stem(word: str) -> str:
    return word[: max(_LONG_WORD, len(word) - 3)]
