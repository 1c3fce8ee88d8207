"""Scores translations that have markup, so that keeping it is never worse than dropping it.

Tags are hidden from the model. Values are hidden too; but where both sides have the same ones, the pair is also scored
with stand-ins for them, and the better reading counts.
"""

from collections import Counter, defaultdict
from collections.abc import Callable

import regex

from spa_nmt.review.checks.mistakes import mismatches
from spa_nmt.segments.masking import Masked, Segment, has_words
from spa_nmt.segments.standins import STYLES, StandIns, bare, clusters
from spa_nmt.text.visible import cleaned
from spa_nmt.translate.composing import ordinary
from spa_nmt.translate.joining import joined, recheck, runs_of
from spa_nmt.translate.rows import Row

Score = Callable[[list[tuple[str, str]]], list[Row]]
_SELECTOR = regex.compile(
    r"[\s{}]*(?:=\d+|\w+)?\s*[{}]"
)  # of an ICU plural, which each language has its own of


class _Pair:
    def __init__(self, source: Segment, translation: Segment, languages: tuple[str, str]) -> None:
        self._sides, self._languages = (Masked(source), Masked(translation)), languages
        self._texts = [bare(side, side.flattened(side.text)) for side in self._sides]
        if (plain := ordinary(self._texts[0], languages[0])) != self._texts[0]:
            self._texts = [plain, ordinary(self._texts[1], languages[1])]
        self.readings = [
            [
                StandIns.choose(side, text, None)
                for side, text in zip(self._sides, self._texts, strict=True)
            ]
        ]
        own, theirs = (
            StandIns.choose(self._sides[0], self._texts[0], STYLES[0], True),
            clusters(self._sides[1], self._texts[1]),
        )
        tokens = defaultdict[str, list[str]](list)
        for cluster, token in own.tokens.items():
            tokens[self._sides[0].unmasked(cluster)].append(token)
        spelt = list(map(self._sides[1].unmasked, theirs))
        if theirs and Counter(spelt) == {text: len(found) for text, found in tokens.items()}:
            self.readings.append(
                [
                    own,
                    StandIns(
                        {
                            cluster: tokens[text].pop(0)
                            for cluster, text in zip(theirs, spelt, strict=True)
                        }
                    ),
                ]
            )
        self.copied = source == translation and not has_words(self._texts[0])

    def shown(self) -> list[tuple[str, str]]:
        return [
            (one.shown(self._texts[0]), other.shown(self._texts[1])) for one, other in self.readings
        ]

    def _lost(self) -> list[str]:
        first, second = (Counter(side.inventory()) for side in self._sides)
        if any(mark.branches for mark in self._sides[0].marks.values()):
            first, second = (
                Counter({text for text in own if not _SELECTOR.fullmatch(text)})
                for own in (first, second)
            )
        told = mismatches(self._sides[0].segment.text, self._sides[1].segment.text, self._languages)
        lost, added = list((first - second).elements()), list((second - first).elements())
        if not (lost or added) or any(
            own.startswith(("placeholders", "addresses")) for own in told
        ):
            return []
        return [f"markup differs: {lost} in the source, {added} here"]

    def row(self, rows: list[Row]) -> Row:
        source, target = (side.segment.text for side in self._sides)
        if self.copied or not (cleaned(source) or cleaned(target)):
            return Row(0, source, target)
        for own in rows:
            recheck(own, source, target, self._languages, [])
        row, reading = min(zip(rows, self.readings, strict=True), key=lambda one: one[0].doubt)
        lost, side = self._lost(), self._sides[1]
        row.warnings, row.error_score = (
            row.warnings + lost,
            min(own.error_score or 0.0 for own in rows) + len(lost),
        )
        runs = [
            (side.unmasked(text), word)
            for text, word in runs_of(side.flattened(side.text), row.words, reading[1].shown)
        ]
        whole = joined(source, runs, [row])
        whole.translation = target
        for word, text in zip(
            whole.words, target.split(), strict=False
        ):  # with its accelerator and its entities
            word.text = text
        return whole


def scored(
    pairs: list[tuple[Segment, Segment]], score: Score, languages: tuple[str, str]
) -> list[Row]:
    every = [_Pair(*pair, languages) for pair in pairs]
    rows = iter(score([texts for pair in every for texts in pair.shown()]))
    return [pair.row([next(rows) for _ in pair.readings]) for pair in every]
