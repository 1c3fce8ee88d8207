"""Translates strings that have markup or several sentences.

A string is masked and split. The model translates its *phrases*, which are plain text: each
sentence without its tags, and the words inside each pair of tags, whose translation shows where
that pair belongs. The markup is then put back, and the sentences are joined.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import regex

from spa_nmt.common.languages import parse
from spa_nmt.review.findings import Languages
from spa_nmt.segments.masking import MARK, Masked, has_words, parts_of
from spa_nmt.segments.placing import Placer, held_phrases, with_accelerator
from spa_nmt.segments.segment import Segment
from spa_nmt.segments.splitting import sentence_spans
from spa_nmt.segments.standins import STYLES, StandIns, bare
from spa_nmt.translate import faults
from spa_nmt.translate.capitals import is_shouted, ordinary
from spa_nmt.translate.escaping import Escaper
from spa_nmt.translate.joining import Run, check_whole, joined, recheck, runs_of
from spa_nmt.translate.rows import Row, Sentence, as_hypothesis, padded

Decode = Callable[[list[str]], list[Row]]  # gives the row of each plain sentence

_ANY_MARK = regex.compile(f"[{MARK}]")
_UNSPACED_LANGUAGES = ("zh", "ja", "th", "lo", "km", "my")
_UNSPACED_STOPS = "。！？"
_ACCELERATOR_PLACE = "\ufdd0"  # a noncharacter; it keeps the sign apart from the model's own &


class _Attempt(NamedTuple):
    """One translation of a phrase, made with one choice of stand-ins for its values."""

    row: Row
    stand_ins: StandIns
    lost_count: int  # of values whose stand-in did not come back exactly once


@dataclass
class _Phrase:
    """A sentence, or the words between two tags in one. Its text is masked and has no tags."""

    masked: Masked
    text: str
    shouted: bool
    attempts: list[_Attempt] = field(default_factory=list)

    def stand_ins(self, style: str | None) -> StandIns:
        """Chooses what the model reads in place of the values, at the next attempt."""
        return StandIns.choose(self.masked, self.text, style, not self.attempts)

    @property
    def best(self) -> _Attempt:
        """The first attempt that lost the fewest values."""
        return min(self.attempts, key=lambda attempt: attempt.lost_count)

    def restored(self, translation: str) -> tuple[str, list[str]]:
        """Returns the translation with its values for their stand-ins, and the values it lost."""
        if self.masked.marks or self.masked.accelerator:
            translation = " ".join(_ANY_MARK.sub("", translation).split())
        return self.best.stand_ins.restored(translation.upper() if self.shouted else translation)


class _Parts:
    """One string, taken apart into sentences and phrases."""

    def __init__(self, segment: Segment, languages: Languages, split: bool, markup: bool) -> None:
        self.segment = segment
        self.languages = languages
        self.masked = Masked(segment, markup)
        self.hides_markup = markup or segment.xml
        self.shouted = markup and is_shouted(self.masked.text)
        # The string has sentences, and so has each plural or select in it. The keys are masked.
        self.sentence_spans: dict[str, list[tuple[int, int]]] = {}
        self.phrases: dict[str, _Phrase] = {}

        source_language = parse(languages[0]).language
        self._splitting_language = source_language if split else None
        self.sentences = list(self._sentences(self.masked.text, divided=split or markup))
        for sentence in self.sentences:
            for text in (bare(self.masked, sentence), *held_phrases(self.masked, sentence)):
                shown = ordinary(text, source_language) if self.shouted else text
                self.phrases[text] = _Phrase(self.masked, shown, self.shouted)

    def _sentences(self, text: str, divided: bool = True) -> Iterator[str]:
        if divided:
            spans = sentence_spans(self.masked, text, self._splitting_language)
        else:
            spans = [(0, len(text))] if text.strip() else []
        self.sentence_spans[text] = spans
        for start, stop in spans:
            yield text[start:stop]
        for character in text:
            mark = self.masked.marks.get(character)
            if mark and mark.branches:
                yield from self._sentences(mark.branches)

    def row(self, nbest: int) -> Row:
        """Returns the string's row, once each phrase has been translated."""
        if self._is_one_plain_sentence():
            row = self.phrases[self.segment.text].best.row
            row.sentences = [Sentence.of(row)]
            return row
        if not self.phrases:
            row = joined(self.segment.text, [], [])
            if nbest > 1 and row.translation:
                row.nbest = [as_hypothesis(row)]
            return padded(row, nbest)

        rows = [_Assembly(self, rank).row() for rank in range(nbest)]
        best = rows[0]
        check_whole(best, self.segment, self.languages)
        if nbest > 1:
            best.nbest = [as_hypothesis(row) for row in rows]
        return best

    def _is_one_plain_sentence(self) -> bool:
        text = self.segment.text
        is_plain = self.segment == Segment(text) and not self.masked.marks and not self.shouted
        return is_plain and text in self.phrases


class _Assembly:
    """Puts a string's translation together from each sentence's hypothesis of one rank."""

    def __init__(self, parts: _Parts, rank: int) -> None:
        self._parts = parts
        self._masked = parts.masked
        self._rank = rank
        self._escaper = Escaper(parts.segment) if parts.hides_markup else None
        self._sentence_rows: list[Row] = []
        self._unplaced_accelerator = parts.masked.accelerator
        spans = parts.sentence_spans[parts.masked.text]
        self._last_sentence = parts.masked.text[slice(*spans[-1])] if spans else ""

    def row(self) -> Row:
        """Returns the row of the whole string."""
        runs = self._text_runs(self._masked.text)
        return joined(self._parts.segment.text, runs, self._sentence_rows)

    def _text_runs(self, text: str) -> list[Run]:
        """Translates the sentences of a masked text, and keeps what lies between them."""
        runs = []
        done = 0
        for start, stop in self._parts.sentence_spans[text]:
            between = text[done:start]
            runs += self._unmasked([Run(between)])
            if done and self._needs_space(text[done - 1], between):
                runs.append(Run(" "))
            runs += self._sentence_runs(text[start:stop])
            done = stop
        return runs + self._unmasked([Run(text[done:])])

    def _needs_space(self, previous_character: str, between: str) -> bool:
        """Says whether two sentences touch, as in Japanese, but must not in the translation."""
        touching = previous_character in _UNSPACED_STOPS and not _ANY_MARK.sub("", between)
        return touching and parse(self._parts.languages[1]).language not in _UNSPACED_LANGUAGES

    def _unmasked(self, runs: list[Run]) -> list[Run]:
        """Writes out each mark. The branches of a plural or select are translated in their turn."""
        unmasked = []
        for run in runs:
            for part in parts_of(run.text):
                mark = self._masked.marks.get(part)
                if mark and mark.branches:
                    unmasked += self._text_runs(mark.branches)
                else:
                    unmasked.append(Run(self._masked.unmasked(part), run.word))
        return unmasked

    def _sentence_runs(self, source: str) -> list[Run]:
        """Translates one masked sentence, and notes its row."""
        phrase = self._parts.phrases[bare(self._masked, source)]
        attempt = phrase.best
        if self._rank == 0:
            row = attempt.row.copy()
        else:
            row = attempt.row.copy(words=[], **attempt.row.nbest[self._rank])
        self._sentence_rows.append(row)

        text, guessed = self._with_markup(source, phrase, row.translation)
        unsafe_signs: list[str] = []
        if self._escaper:
            text, unsafe_signs = self._escaper.escaped(text, phrase.text)
        text = text.replace(_ACCELERATOR_PLACE, self._masked.accelerator[:1])
        runs = self._unmasked(runs_of(text, row.words, attempt.stand_ins.shown))

        # A limit on the width holds for the whole string, so a sentence is not held to it.
        sentence = replace(self._parts.segment, text=self._masked.unmasked(source), max_width=None)
        recheck(row, sentence, "".join(run.text for run in runs), self._parts.languages)
        if guessed:
            row.set_faults([*row.findings, faults.position_guessed(guessed)])
            if row.error_score is not None:
                row.error_score += 1
        if unsafe_signs:
            row.set_faults([*row.findings, faults.syntax_added(unsafe_signs)])
        return runs

    def _with_markup(self, source: str, phrase: _Phrase, translation: str) -> tuple[str, list[str]]:
        """Returns a sentence's masked translation, and the markup whose place is a guess."""
        text, lost_values = phrase.restored(translation)
        placer = Placer(self._masked, self._held_translations(source))
        text = placer.tags(source, placer.values(phrase.text, text, lost_values))
        guessed = [self._masked.unmasked(mark) for mark in dict.fromkeys(placer.guessed)]

        accelerator = self._unplaced_accelerator
        if accelerator and (accelerator[1] in source or source == self._last_sentence):
            text, is_sure = with_accelerator(text, _ACCELERATOR_PLACE + accelerator[1])
            if not is_sure:
                guessed.append(accelerator)
            self._unplaced_accelerator = ""
        return text, guessed

    def _held_translations(self, source: str) -> dict[str, str]:
        """Returns the translation of the words that each pair of tags in a sentence holds."""
        translations = {}
        for text in held_phrases(self._masked, source):
            phrase = self._parts.phrases[text]
            translation, _ = phrase.restored(phrase.best.row.translation)
            # Models like to end a fragment with a full stop, which the sentence will not have.
            translations[text] = translation if "." in text else translation.rstrip(".")
        return translations


def translated(
    segments: list[Segment],
    decode: Decode,
    languages: Languages,
    split: bool = True,
    markup: bool = True,
    nbest: int = 1,
    styles: tuple[str | None, ...] = STYLES,
) -> list[Row]:
    """Returns a row for each string.

    A phrase whose values did not all come back is translated again, with stand-ins of the next
    of the `styles`.
    """
    strings = [_Parts(segment, languages, split, markup) for segment in segments]
    waiting = [phrase for parts in strings for phrase in parts.phrases.values()]
    for style in styles:
        choices = [(phrase, phrase.stand_ins(style)) for phrase in waiting]
        rows = decode([stand_ins.shown(phrase.text) for phrase, stand_ins in choices])
        for (phrase, stand_ins), row in zip(choices, rows, strict=True):
            _, lost_values = stand_ins.restored(row.translation)
            phrase.attempts.append(_Attempt(row, stand_ins, len(lost_values)))
        waiting = [phrase for phrase in waiting if phrase.attempts[-1].lost_count]
    return [parts.row(nbest) for parts in strings]


def shown_sentences(
    segment: Segment, languages: Languages, split: bool, markup: bool, with_held: bool = True
) -> list[str]:
    """Returns the plain phrases that the model is first given of a string.

    with_held: whether they include the words inside each pair of tags.
    """
    parts = _Parts(segment, languages, split, markup)
    texts = parts.phrases if with_held else [bare(parts.masked, text) for text in parts.sentences]
    phrases = [parts.phrases[text] for text in texts]
    return [
        phrase.stand_ins(STYLES[0]).shown(phrase.text)
        for phrase in phrases
        if has_words(phrase.text)
    ]
