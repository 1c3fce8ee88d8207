"""Judges the pairs of a corpus quickly: the whole reviewer reads only the unclear ones."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spa_nmt.review import first_pass
from spa_nmt.review.checks import run_checks
from spa_nmt.review.encoder.sentences import SentenceEncoder
from spa_nmt.review.findings import Finding, Languages
from spa_nmt.review.first_pass import FirstPass
from spa_nmt.review.meaning.text import ReadablePair
from spa_nmt.review.reviewer import Reviewer, SegmentPair, with_language_findings
from spa_nmt.review.risks import Opinion
from spa_nmt.segments.segment import Segment
from spa_nmt.segments.words import word_spans

SPOILT_SHARE = 0.4  # so many spoilt pairs join a sample, which may hold no wrong ones of its own
_SHARES_LEFT = (0.3, 0.4, 0.5, 0.6, 0.7)  # of the words of a side that is cut short
_MEANING_DIFFERS = Finding("meaning_differs", "the translation says something else")

TextPair = tuple[str, str]


class Judgement(NamedTuple):
    risk: float | None  # None if the pair could not be judged
    codes: tuple[str, ...]  # of its findings, each once
    is_estimate: bool  # whether the first pass settled it

    @classmethod
    def of(cls, risk: float | None, findings: list[Finding], is_estimate: bool) -> "Judgement":
        return cls(risk, tuple(dict.fromkeys(finding.code for finding in findings)), is_estimate)


class Sieve:
    """A pair's judgement depends on its texts alone, and not on the pairs beside it."""

    def __init__(
        self,
        languages: Languages,
        encoder: Path | None = None,
        head: Path | None = None,
        threads: int | None = None,
        device: str = "cpu",
    ) -> None:
        self._languages = languages
        self._encoder = encoder
        self._threads = threads
        self._device = device
        self._reviewer = Reviewer(encoder, head=head, threads=threads, device=device)
        self.threshold = self._reviewer.meaning_threshold

    @cached_property
    def _shallow_encoder(self) -> SentenceEncoder:
        return SentenceEncoder(
            self._encoder, threads=self._threads, depth=first_pass.DEPTH, device=self._device
        )

    def fit(self, sample: Sequence[TextPair]) -> FirstPass | None:
        """Fits a first pass to a sample of a corpus, or returns None if that cannot be done."""
        pairs = [_segments(pair) for pair in (*sample, *_spoilt(sample))]
        readings = self._read(pairs)
        risks = self._reviewer.meaning_risks([pairs[place] for place in readings], self._languages)
        known = {
            place: risk for place, risk in zip(readings, risks, strict=True) if risk is not None
        }
        return FirstPass.fit(
            [readings[place] for place in known],
            risks=np.array(list(known.values())),
            is_spoilt=np.array(list(known)) >= len(sample),
            threshold=self.threshold,
        )

    def judge(self, pairs: Sequence[TextPair], fitted: FirstPass | None) -> list[Judgement]:
        """Without a fitted first pass, the whole reviewer reads every pair."""
        distinct = list(dict.fromkeys(pairs))
        segments = [_segments(pair) for pair in distinct]
        judgements = self._settled(segments, fitted) if fitted else {}
        unclear = [place for place in range(len(distinct)) if place not in judgements]
        verdicts = self._reviewer.judge([segments[place] for place in unclear], self._languages)
        for place, verdict in zip(unclear, verdicts, strict=True):
            judgements[place] = Judgement.of(verdict.risk, verdict.findings, is_estimate=False)
        by_pair = {pair: judgements[place] for place, pair in enumerate(distinct)}
        return [by_pair[pair] for pair in pairs]

    def _read(self, pairs: list[SegmentPair]) -> dict[int, first_pass.Reading]:
        return first_pass.read(self._shallow_encoder, [ReadablePair.of(*pair) for pair in pairs])

    def _settled(self, pairs: list[SegmentPair], fitted: FirstPass) -> dict[int, Judgement]:
        """Returns the clear cases by their places. The checks read those as they do any pair."""
        readings = self._read(pairs)
        judgements = {}
        for place, estimate in zip(readings, fitted.estimates([*readings.values()]), strict=True):
            if fitted.settles(estimate):
                explanations = [_MEANING_DIFFERS] if estimate > self.threshold else []
                opinion = Opinion(estimate, self.threshold, [], explanations)
                risk, findings = opinion.conclude(self._checked(*pairs[place]))
                judgements[place] = Judgement.of(risk, findings, is_estimate=True)
        return judgements

    def _checked(self, source: Segment, translation: Segment) -> list[Finding]:
        findings = run_checks(source, translation, self._languages)
        return with_language_findings(findings, source, translation, self._languages)


def _segments(pair: TextPair) -> SegmentPair:
    return Segment(pair[0]), Segment(pair[1])


def _spoilt(sample: Sequence[TextPair]) -> Iterator[TextPair]:
    """Yields pairs that are misaligned, and pairs of which one side or the other is cut short."""
    count = int(SPOILT_SHARE * len(sample))
    for number in range(count):
        place = number * len(sample) // count
        source, translation = sample[place]
        share_left = _SHARES_LEFT[number % len(_SHARES_LEFT)]
        _, neighbours_translation = sample[place - 1]
        kinds = (
            (source, neighbours_translation),
            (source, cut_short(translation, share_left)),
            (cut_short(source, share_left), translation),
        )
        yield kinds[number % len(kinds)]


def cut_short(text: str, share_left: float) -> str:
    """Returns so many of the words, and at least the first."""
    spans = word_spans(text)
    if not spans:
        return text
    _, stop = spans[max(1, round(share_left * len(spans))) - 1]
    return text[:stop]
