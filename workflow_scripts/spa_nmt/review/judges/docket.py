"""Gets a judge's rulings, and never pays for one twice."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from threading import Lock

from spa_nmt import __version__
from spa_nmt.common.progress import Ticker, log
from spa_nmt.common.unfinished import Unfinished, unfinished_work
from spa_nmt.review.cache import PairCache
from spa_nmt.review.judges.base import Judge, NoRuling, Question, Ruling, Trial
from spa_nmt.review.judges.trial import trial_from, trial_questions

UNFINISHED_SUFFIX = ".judge.unfinished"


class Docket:
    """The cache keeps rulings apart from our own results, under the identity of their judge."""

    def __init__(self, judge: Judge, cache: bool) -> None:
        self.judge = judge
        self._keeps_cache = cache
        self._unfinished: Unfinished | None = None
        self._trying = Lock()

    @cached_property
    def _identity(self) -> list[str]:
        return ["judge", __version__, *self.judge.identity]

    @cached_property
    def _cache(self) -> PairCache | None:
        return PairCache(json.dumps(self._identity)) if self._keeps_cache else None

    @contextmanager
    def keeping_work(self, output: Path | None) -> Iterator[None]:
        """Surrounds the making of a file, and keeps the rulings for the next run if that fails."""
        try:
            with unfinished_work(output, self._identity, UNFINISHED_SUFFIX) as self._unfinished:
                yield
        finally:
            self._unfinished = None

    def trial(self) -> Trial:
        """Returns how the judge rules on our own pairs, which it is asked about only once."""
        with self._trying:
            if self.judge.trial is None:
                log.info("The judge is first tried on pairs of our own, whose answers are known.")
                self.judge.trial = trial_from(self.rulings(list(trial_questions())))
            return self.judge.trial

    def rulings(self, questions: Sequence[Question]) -> list[Ruling | NoRuling]:
        """Returns an answer to each question, after saying what has to be asked."""
        answers: dict[Question, Ruling | NoRuling] = dict(self._recalled(questions))
        new = [question for question in dict.fromkeys(questions) if question not in answers]
        if new:
            if announcement := self.judge.announcement(new):
                log.info(announcement)
            tick = Ticker()
            with closing(self.judge.rule(new)) as stream:
                for done, (question, answer) in enumerate(stream, 1):
                    answers[question] = answer
                    if isinstance(answer, Ruling):  # The next run asks about a failure again.
                        self._keep(question, answer)
                    tick(f"The judge has read {done:,} of {len(new):,} translations")
        failures = Counter(answer for answer in answers.values() if isinstance(answer, NoRuling))
        for failure, _ in failures.most_common(1):  # A stream and a server print no summary.
            log.warning(
                f"Warning: the judge gave no ruling on {failures.total():,} of {len(answers):,}, "
                f"mostly since {failure.reason}."
            )
        return [answers[question] for question in questions]

    def _recalled(self, questions: Sequence[Question]) -> Iterator[tuple[Question, Ruling]]:
        cached = self._cache.get(list(map(repr, questions))) if questions and self._cache else {}
        for question in questions:
            stored = cached.get(repr(question))
            if stored is None and self._unfinished:
                stored = self._unfinished.result_of(repr(question))
            if stored is not None:
                yield question, Ruling.from_json(stored)

    def _keep(self, question: Question, ruling: Ruling) -> None:
        if self._cache:
            self._cache.put({repr(question): ruling.to_json()})
        if self._unfinished:
            self._unfinished.add(repr(question), ruling.to_json())
