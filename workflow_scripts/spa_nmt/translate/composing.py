"""Translates strings with several sentences and with markup: takes them apart, and puts their translations together."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import regex

from spa_nmt.segments.masking import MARK, Masked, Segment, has_words, parts_of
from spa_nmt.segments.placing import Placer, held_phrases, with_accelerator
from spa_nmt.segments.splitting import sentence_spans
from spa_nmt.segments.standins import STYLES, StandIns, bare
from spa_nmt.translate.joining import Run, joined, recheck, runs_of
from spa_nmt.translate.rows import Row, Sentence, padded

Decode = Callable[[list[str]], list[Row]]  # plain sentences to their rows
_SYNTAX = "%{}<>&$\\`"  # a model may not add these to a string that a program reads
_SHOUTED = regex.compile(r"\p{Lu}{4}|\p{Lu}{2}\P{L}+\p{Lu}{2}")
_UNSPACED = ("zh", "ja", "th", "lo", "km", "my")


@dataclass
class _Phrase:
    """A sentence, or the words between two tags in one. Its text is masked and has no tags."""

    masked: Masked
    text: str
    shouted: bool
    tries: list[tuple[int, Row, StandIns]] = field(
        default_factory=list
    )  # each with its number of doubtful values

    def stand_ins(self, style: str | None) -> StandIns:
        return StandIns.choose(self.masked, self.text, style, not self.tries)

    @property
    def best(self) -> tuple[Row, StandIns]:
        return min(self.tries, key=lambda one: one[0])[1:]

    def restored(self, translation: str) -> tuple[str, list[str]]:
        if self.masked.marks or self.masked.accelerator:
            foreign = "".join(
                sign
                for sign in _SYNTAX
                if sign not in self.text and sign not in self.best[1].tokens.values()
            )
            translation = " ".join(
                regex.sub(f"[{regex.escape(foreign)}{MARK}]", "", translation).split()
            )
        return self.best[1].restored(translation.upper() if self.shouted else translation)


def ordinary(text: str, language: str) -> str:
    """A line in capitals, in its ordinary form; any other as it is."""
    if not (text.isupper() and _SHOUTED.search(text)):
        return text
    text = regex.sub(r"(?:^\P{L}*|[.!?] )\p{L}", lambda found: found[0].upper(), text.lower())
    return regex.sub(r"\bi\b", "I", text) if language == "en" else text


class _Job:
    """One segment on its way."""

    def __init__(
        self, segment: Segment, languages: tuple[str, str], split: bool, markup: bool
    ) -> None:
        self.masked, self._languages = Masked(segment, markup), languages
        self._shouted = markup and ordinary(self.masked.text, "") != self.masked.text
        self._language = languages[0] if split else None
        self._accelerator = self._last = (
            ""  # one that is still to be placed, and the last sentence that can take it
        )
        self._spans: dict[str, list[tuple[int, int]]] = {}
        self.phrases: dict[str, _Phrase] = {}
        for text in self._sentences(self.masked.text, split or markup):
            for own in (bare(self.masked, text), *held_phrases(self.masked, text)):
                self.phrases[own] = _Phrase(
                    self.masked,
                    ordinary(own, languages[0]) if self._shouted else own,
                    self._shouted,
                )

    def _sentences(self, text: str, divided: bool = True) -> Iterator[str]:
        whole = [(0, len(text))] * bool(text.strip())
        self._spans[text] = sentence_spans(self.masked, text, self._language) if divided else whole
        yield from (text[first:last] for first, last in self._spans[text])
        for mark in (self.masked.marks[own] for own in text if own in self.masked.marks):
            if mark.branches:
                yield from self._sentences(mark.branches)

    def _composed(self, text: str, rank: int, rows: list[Row]) -> list[Run]:
        """With each sentence's hypothesis of this rank. It adds their rows to `rows`."""
        runs, done = [], 0
        for first, last in self._spans[text]:
            touching = (
                done
                and not regex.sub(f"[{MARK}]", "", text[done:first])
                and text[done - 1] in "。！？"
            )
            runs += [*self._expanded([(text[done:first], None)], rank, rows)]
            runs += [(" ", None)] * bool(touching and self._languages[1] not in _UNSPACED)
            runs += self._sentence(text[first:last], rank, rows)
            done = last
        return runs + self._expanded([(text[done:], None)], rank, rows)

    def _expanded(self, runs: list[Run], rank: int, rows: list[Row]) -> list[Run]:
        expanded: list[Run] = []
        for text, word in runs:
            for part in parts_of(text):
                if (mark := self.masked.marks.get(part)) and mark.branches:
                    expanded += self._composed(mark.branches, rank, rows)
                else:
                    expanded.append((self.masked.unmasked(part), word))
        return expanded

    def _sentence(self, source: str, rank: int, rows: list[Row]) -> list[Run]:
        masked, phrase = self.masked, self.phrases[bare(self.masked, source)]
        plain = phrase.best[0]
        hypothesis = plain.nbest[rank] if rank else vars(plain)
        text, doubtful = phrase.restored(hypothesis["translation"])
        held = {
            own: self.phrases[own].restored(self.phrases[own].best[0].translation)[0]
            for own in held_phrases(masked, source)
        }
        placer = Placer(
            masked, {key: own.rstrip(".") if "." not in key else own for key, own in held.items()}
        )
        text = placer.tags(source, placer.values(phrase.text, text, doubtful))
        notes = [masked.unmasked(own) for own in dict.fromkeys(placer.guessed)]
        if self._accelerator and (self._accelerator[1] in source or source == self._last):
            text, sure = with_accelerator(text, self._accelerator)
            notes, self._accelerator = notes + [self._accelerator] * (not sure), ""
        rows.append(row := Row(**{**vars(plain), **hypothesis}))
        runs = self._expanded(
            runs_of(text, plain.words if not rank else [], phrase.best[1].shown), rank, rows
        )
        recheck(
            row, masked.unmasked(source), "".join(own for own, _ in runs), self._languages, notes
        )
        return runs

    def row(self, nbest: int) -> Row:
        text, xml, _ = self.masked.segment
        if text in self.phrases and not (
            self.masked.marks or xml or self._shouted
        ):  # one plain sentence
            plain = self.phrases[text].best[0]
            plain.sentences = [Sentence.of(plain)]
            return plain
        found = []
        for rank in range(nbest):
            spans, rows = self._spans[self.masked.text], list[Row]()
            self._accelerator, self._last = (
                self.masked.accelerator,
                self.masked.text[slice(*spans[-1])] if spans else "",
            )
            runs = self._composed(self.masked.text, rank, rows) if self.phrases else []
            found.append(joined(self.masked.segment.text, runs, rows))
        if nbest > 1 and self.phrases:
            names = (
                "translation",
                "tokens",
                "log_prob",
                "total_uncertainty",
                "knowledge_uncertainty",
            )
            found[0].nbest = [{name: getattr(row, name) for name in names} for row in found]
        elif nbest > 1 and found[0].translation:
            found[0].nbest = [
                {**padded(Row(0, ""), 2).nbest[0], "translation": found[0].translation}
            ]
        return padded(found[0], nbest)


def translated(
    segments: list[Segment],
    decode: Decode,
    languages: tuple[str, str],
    split: bool = True,
    markup: bool = True,
    nbest: int = 1,
    styles: tuple[str | None, ...] = STYLES,
) -> list[Row]:
    """A phrase whose values did not all come back is translated again, with the next style of stand-in."""
    jobs = [_Job(segment, languages, split, markup) for segment in segments]
    waiting = [phrase for job in jobs for phrase in job.phrases.values()]
    for style in styles:
        chosen = [phrase.stand_ins(style) for phrase in waiting]
        rows = decode([own.shown(phrase.text) for phrase, own in zip(waiting, chosen, strict=True)])
        for phrase, own, row in zip(waiting, chosen, rows, strict=True):
            phrase.tries.append((len(own.restored(row.translation)[1]), row, own))
        waiting = [phrase for phrase in waiting if phrase.tries[-1][0]]
    return [job.row(nbest) for job in jobs]


def shown_sentences(
    segment: Segment, languages: tuple[str, str], split: bool, markup: bool
) -> list[str]:
    """What the model is first given of a segment."""
    phrases = _Job(segment, languages, split, markup).phrases.values()
    return [own.stand_ins(STYLES[0]).shown(own.text) for own in phrases if has_words(own.text)]
