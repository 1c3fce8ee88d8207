"""Gets one translation, or one translation's scores, as well as the server can give them."""

from collections.abc import Callable
from functools import partial
from threading import Event, Lock
from typing import TypeVar

from spa_nmt.backends.endpoint.bodies import DIALECTS, Bodies, Dialect, Draw
from spa_nmt.backends.endpoint.client import Client, Json, Refusal, Rejection
from spa_nmt.backends.endpoint.replies import (
    MISSHAPEN,
    Reply,
    prompt_length_in,
    scores_in,
    translation_in,
)
from spa_nmt.common.progress import log

T = TypeVar("T")

PROBE = Draw("1 2 3", most_tokens=1)  # which any working server translates, into any language


class Server:
    """Threads may share it. Each method sends nothing more once its `stop` is set.

    Servers word their refusals in many ways. So when one rejects a request, a trivial one shows
    whether the sentence is to blame, or something that we asked for, or the server itself.
    """

    def __init__(self, client: Client, bodies: Bodies) -> None:
        self._client = client
        self._bodies = bodies
        self._dialect = DIALECTS[0]
        self._probing = Lock()
        self._can_score: bool | None = None

    def translation(self, draw: Draw, stop: Event) -> Reply:
        dialect = self._dialect
        try:
            return self._translation(draw, dialect, stop)
        except Rejection as rejection:
            if self._settled_dialect(stop) == dialect:
                return Reply("", rejection=rejection.reason)
        return self.translation(draw, stop)

    def scores(self, source: str, translation: str, stop: Event) -> Reply:
        """Scores a translation. Ask `can_score` first."""
        try:
            return self._scores(source, translation, stop)
        except Rejection as rejection:
            self._settled_dialect(stop)  # which raises if the server itself is at fault
            return Reply(translation, rejection=rejection.reason)

    def can_score(self) -> bool:
        """Says whether the server gives the log-probabilities of a prompt's own tokens."""
        if self._can_score is None:
            self._can_score = self._scores_the_probe(Event())
        return self._can_score

    def _scores_the_probe(self, stop: Event) -> bool:
        if not self._settled_dialect(stop).top_logprobs:
            return False
        try:
            return bool(self._scores(PROBE.source, PROBE.source, stop).tokens)
        except Rejection:
            return False

    def _translation(self, draw: Draw, dialect: Dialect, stop: Event) -> Reply:
        read = partial(translation_in, asked=dialect.top_logprobs)
        return self._ask(self._bodies.translating(draw, dialect), read, stop)

    def _scores(self, source: str, translation: str, stop: Event) -> Reply:
        dialect = self._dialect
        start = self._ask(self._bodies.counting(source, dialect), prompt_length_in, stop)
        if not start:
            return Reply(translation)
        read = partial(scores_in, translation=translation, start=start, asked=dialect.top_logprobs)
        return self._ask(self._bodies.scoring(source, translation, dialect), read, stop)

    def _ask(self, body: Json, read: Callable[[Json], T], stop: Event) -> T:
        answer = self._client.post(self._bodies.route, body, stop)
        try:
            return read(answer)
        except MISSHAPEN:
            raise self._client.not_compatible(self._bodies.route) from None

    def _settled_dialect(self, stop: Event) -> Dialect:
        """Finds the richest dialect that the server takes, and raises if it takes none."""
        with self._probing:
            for dialect in DIALECTS[DIALECTS.index(self._dialect) :]:
                try:
                    self._translation(PROBE, dialect, stop)
                    break
                except Refusal:
                    if dialect == DIALECTS[-1]:
                        raise
            _warn_of_losses(self._dialect, dialect)
            self._dialect = dialect
            return dialect


def _warn_of_losses(old: Dialect, new: Dialect) -> None:
    if 0 < new.top_logprobs < old.top_logprobs:
        log.warning(
            f"Warning: the server refuses to list {old.top_logprobs} likeliest tokens. "
            f"TU rests on {new.top_logprobs}, and lies further below the true entropy."
        )
    if old.has_extras and not new.has_extras:
        log.warning(
            "Warning: the server refuses settings such as top_k and seed, so its defaults apply."
        )
