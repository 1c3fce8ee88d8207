"""The page's check of meaning, on a server whose public routes do without the encoder.

A model's own signals pass most fluent but wrong translations. The encoder is large, so it is loaded
only when someone first uses the page.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from threading import Event, Lock, Thread

from spa_nmt.common.errors import SpaError
from spa_nmt.common.progress import log
from spa_nmt.review.findings import Languages
from spa_nmt.review.reviewer import Pair, Reviewer
from spa_nmt.review.verdict import Verdict
from spa_nmt.server.jobs import Job
from spa_nmt.translate.rows import Row

_LOOK_SECONDS = 0.2


class SecondOpinion:
    """Has the encoder judge whatever the model and the plain checks let pass."""

    def __init__(self, load: Callable[[], Reviewer]) -> None:
        self._load = load
        self._reviewer: Reviewer | None = None
        self._first_use = Lock()  # taken once, and never given back
        self._tried = Event()

    def revised(
        self,
        job: Job,
        languages: Languages,
        pairs: Sequence[Pair],
        results: Sequence[Row | Verdict],
        patience: float,
    ) -> list[Row | Verdict]:
        """Returns the results. It waits for the encoder for `patience` seconds at most."""
        revised = list(results)
        places = [place for place, result in enumerate(results) if not result.needs_review]
        if not places:
            return revised
        reviewer = self._loaded(job, patience)
        if reviewer is None:
            state = "could not be loaded" if self._tried.is_set() else "is still loading"
            reason = f"the encoder, which checks meaning, {state}"
            for place in places:
                revised[place] = replace(results[place], risk=None, unjudged=reason)
            return revised

        verdicts = reviewer.judge([pairs[place] for place in places], languages)
        for place, verdict in zip(places, verdicts, strict=True):
            if verdict.needs_review or results[place].risk is None:
                revised[place] = replace(
                    results[place],
                    risk=verdict.risk,
                    unjudged=verdict.unjudged,
                    needs_review=verdict.needs_review,
                    findings=verdict.findings,
                )
        return revised

    def _loaded(self, job: Job, patience: float) -> Reviewer | None:
        if self._first_use.acquire(blocking=False):
            Thread(target=self._try_loading, daemon=True).start()
        deadline = time.monotonic() + patience
        while time.monotonic() < deadline and not self._tried.wait(_LOOK_SECONDS):
            job.stop_if_abandoned()
        return self._reviewer

    def _try_loading(self) -> None:
        log.info("Loading the encoder for the page. --no-reviewer leaves it out.")
        try:
            self._reviewer = self._load()
        except SpaError as error:
            log.warning(f"Warning: the page cannot check meaning. {error}")
        finally:
            self._tried.set()
