"""Notices that a text as a whole, or a stretch of it, is unlike the calibration's.

It reads each sentence's ood_score once, and its memory does not grow with the text.
"""

import heapq
import math
from collections import OrderedDict
from dataclasses import dataclass, replace
from typing import NamedTuple

from spa_nmt.uncertainty.calibration import Calibration
from spa_nmt.uncertainty.usual_text import UsualText

LEAST_SENTENCES = 5  # of a text that is judged, and of a stretch
MOST_STRETCHES = 1000  # the least likely ones are kept
REMEMBERED_SENTENCES = 10_000  # a repeat of one of these is no further evidence
# A stretch grows while its normal scores lie above this on the whole. It ends where their sum, less
# this for each, was highest, once that has fallen by _FALL or to 0 (Page's CUSUM, 1954).
_ALLOWANCE = 0.8
_FALL = 10.0


class Stretch(NamedTuple):
    """Consecutive rows that are unlike the calibration's text, by the `line` of either end."""

    first: int
    last: int
    sentences: int


@dataclass(frozen=True)
class TextChange:
    """How a text compares with the calibration's. Without a `p_value`, it was not judged."""

    sentences: int  # distinct ones with a score
    false_alarm_rate: float
    p_value: float | None = None  # how often usual text of this length scores as high
    stretches: tuple[Stretch, ...] = ()  # in the order of the text
    unjudged: str | None = None  # why not

    @property
    def is_unlike(self) -> bool | None:
        """Whether the text as a whole is unlike the calibration's."""
        return None if self.p_value is None else self.p_value <= self.false_alarm_rate

    @property
    def is_noticed(self) -> bool:
        """Whether the whole or any stretch is."""
        return bool(self.is_unlike or self.stretches)


@dataclass(frozen=True)
class _Run:
    """Consecutive sentences, and the total of their normal scores."""

    first: int
    last: int
    start: int  # the place of its first sentence among all
    count: int = 0
    total: float = 0.0

    @property
    def excess(self) -> float:
        return self.total - _ALLOWANCE * self.count


class _Candidate(NamedTuple):
    strength: float  # minus its chance for each of its sentences, so that higher is stronger
    start: int
    stretch: Stretch


class ChangeWatch:
    """Takes a text's sentences in order, and says at any time how they compare so far."""

    def __init__(self, calibration: Calibration) -> None:
        self._usual = UsualText.of(calibration)
        self._rate = calibration.false_alarm_rate
        self._recent = OrderedDict[int, None]()  # the hashes of sentences, the latest last
        self._count = 0
        self._total = 0.0
        self._run: _Run | None = None  # since the sum was last at 0
        self._peak: _Run | None = None  # the start of that run that has the highest excess
        self._candidates: list[_Candidate] = []  # a heap, with the weakest first

    def add(self, line: int, sentence: str, ood_score: float) -> None:
        """Counts one sentence of a line."""
        if self._is_repeat(sentence):
            return
        if self._usual:
            score = self._usual.normal_score(ood_score)
            self._total += score
            self._extend_run(line, score)
        self._count += 1

    def result(self) -> TextChange:
        """Returns the comparison of all the sentences so far."""
        change = TextChange(self._count, self._rate)
        if not self._usual:
            reason = "the calibration does not say how its scores are spread; calibrate again"
            return replace(change, unjudged=reason)
        if self._count < LEAST_SENTENCES:
            return replace(change, unjudged=f"it has fewer than {LEAST_SENTENCES} sentences")
        p_value = self._usual.chance(self._total, self._count)
        return replace(change, p_value=p_value, stretches=self._stretches())

    def _is_repeat(self, sentence: str) -> bool:
        key = hash(sentence)
        is_repeat = key in self._recent
        self._recent[key] = None
        self._recent.move_to_end(key)
        if len(self._recent) > REMEMBERED_SENTENCES:
            self._recent.popitem(last=False)
        return is_repeat

    def _extend_run(self, line: int, score: float) -> None:
        run = self._run or _Run(first=line, last=line, start=self._count)
        run = _Run(run.first, line, run.start, run.count + 1, run.total + score)
        self._run = run
        if not self._peak or run.excess > self._peak.excess:
            self._peak = run
        if run.excess > max(0, self._peak.excess - _FALL):
            return
        if candidate := self._open_candidate():
            heapq.heappush(self._candidates, candidate)
            if len(self._candidates) > MOST_STRETCHES:
                heapq.heappop(self._candidates)
        self._run = self._peak = None

    def _open_candidate(self) -> _Candidate | None:
        peak = self._peak
        if not self._usual or not peak or peak.count < LEAST_SENTENCES:
            return None
        chance = self._usual.chance(peak.total, peak.count)
        stretch = Stretch(peak.first, peak.last, peak.count)
        return _Candidate(-chance / peak.count, peak.start, stretch)

    def _stretches(self) -> tuple[Stretch, ...]:
        """Shares the false-alarm rate among all the stretches that a text of N sentences has.

        There are log2(N) lengths that double, and 2N / n half-overlapping stretches of length n.
        So a stretch is named if chance * (2N / n) * log2(N) is within the rate.
        """
        trials = 2 * self._count * math.log2(self._count)
        candidates = filter(None, [*self._candidates, self._open_candidate()])
        named = [item for item in candidates if -item.strength * trials <= self._rate]
        return tuple(item.stretch for item in sorted(named, key=lambda item: item.start))
