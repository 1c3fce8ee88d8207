"""`Reviewer`, which says which translations are wrong."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat

from spa_nmt.review.checks.mistakes import defects, mismatches
from spa_nmt.review.findings import Finding, Languages
from spa_nmt.review.signals import ModelSignals
from spa_nmt.review.verdict import Verdict
from spa_nmt.segments.masking import Segment

Text = str | Segment
PathLike = str | os.PathLike[str]


class Reviewer:
    """Judges translations in any language pair. Threads may share it."""

    def __init__(
        self,
        encoder: PathLike | None = None,
        glossary: PathLike | None = None,
        false_alarm_rate: float = 0.05,
        precision: str = "int8",
        threads: int | None = None,
        head: PathLike | None = None,
        meaning: bool = True,
    ) -> None:
        self.meaning = meaning
        self.false_alarm_rate = false_alarm_rate

    def review(
        self,
        sources: Iterable[Text],
        translations: Iterable[Text],
        source_lang: str,
        target_lang: str,
    ) -> list[Verdict]:
        """Returns one verdict for each pair, in order."""
        return list(self.review_stream(sources, translations, source_lang, target_lang))

    def review_stream(
        self,
        sources: Iterable[Text],
        translations: Iterable[Text],
        source_lang: str,
        target_lang: str,
        window: int = 256,
    ) -> Iterator[Verdict]:
        """Works as `review` does, holding only `window` pairs at a time."""
        for line, pair in enumerate(zip(sources, translations, strict=True), 1):
            source, translation = (
                Segment(text) if isinstance(text, str) else text for text in pair
            )
            (verdict,) = self.judge([(source, translation)], (source_lang, target_lang))
            verdict.line = line
            yield verdict

    def judge(
        self,
        pairs: Sequence[tuple[Segment, Segment]],
        languages: Languages,
        signals: Sequence[ModelSignals | None] | None = None,
        checked: Sequence[list[Finding]] | None = None,
    ) -> list[Verdict]:
        """Returns a verdict for each source and translation, with `line` left at 0.

        signals: a translating model's figures for each pair.
        checked: each pair's findings so far, from a caller that has run the plain checks itself.
        """
        verdicts = []
        for (source, translation), known in zip(pairs, checked or repeat(None), strict=False):
            texts = source.text, translation.text
            if known is None:
                warnings = mismatches(*texts, languages) + defects(*texts)
                known = [Finding("mismatch", warning) for warning in warnings]
            verdicts.append(Verdict(0, *texts, float(bool(known)), bool(known), list(known)))
        return verdicts
