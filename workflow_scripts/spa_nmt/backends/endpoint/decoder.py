"""Turns sentences into concurrent requests, and the replies into decode records."""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import cached_property, partial
from threading import Event
from typing import Any, NamedTuple

import numpy as np

from spa_nmt.backends.endpoint.bodies import RICHEST, Bodies, Draw
from spa_nmt.backends.endpoint.kept_replies import keep_reply, kept_reply
from spa_nmt.backends.endpoint.replies import Reply
from spa_nmt.backends.endpoint.server import Server
from spa_nmt.backends.interface import (
    NO_STATES,
    NOT_TRANSLATED,
    Backend,
    Ids,
    SearchOptions,
)
from spa_nmt.backends.sampling import sample_seeds, with_consensus
from spa_nmt.common.errors import SpaError
from spa_nmt.common.progress import log
from spa_nmt.evaluation.bleu import bleu_metric
from spa_nmt.models.decoding import Decoding
from spa_nmt.records import Hypothesis, Record
from spa_nmt.remote.access import Access
from spa_nmt.remote.client import Client, Json
from spa_nmt.remote.pool import as_they_come
from spa_nmt.text.served import END, token_id
from spa_nmt.text.tokenizer import Tokenizer

NO_LOG_PROBS = (
    "the server gives no log-probabilities, so the scores are empty. "
    "Without --reviewer, a row that passes the checks is not judged, and has no `risk`."
)
NO_SCORING = (
    "the server gives no log-probabilities for a text that it did not write, so the scores are "
    "empty, and only --reviewer can give a `risk`. vLLM gives them, as does the model in a bundle "
    "from `spa export --huggingface`."
)
_SOME_UNTRANSLATED = "the server gives no translation of some sentences."
_SOME_UNSCORED = "the server rejects some pairs, whose scores are empty."
_MISSING_TOKENS = (
    "the server leaves tokens out of its log-probabilities, as llama.cpp does for a character "
    "that takes several. Such words have no scores, and nor have their rows."
)


class _Task(NamedTuple):
    """The getting of one reply."""

    run: Callable[[Event], Reply]
    body: Callable[[], Json]  # which tells it from all other tasks
    size: int


class EndpointDecoder(Backend):
    """A model behind a server. Several threads may call it at once."""

    name = "endpoint"
    is_remote = True
    # The server knows its own limit, and rejects a sentence that is beyond it.
    max_source = 16_384
    max_target = 16_384

    def __init__(
        self, access: Access, model: str, tokenizer: Tokenizer, settings: Decoding
    ) -> None:
        check_settings(settings)
        assert tokenizer.prompt
        self._settings = settings
        self._tokenizer = tokenizer
        languages = (tokenizer.source.language, tokenizer.target.language)
        self._bodies = Bodies(model, tokenizer.prompt, languages)
        self._server = Server(Client(access), self._bodies)
        self._endpoint = {"url": access.url, "model": model}
        self._concurrency = access.concurrency
        self._took_a_pair = False
        self._warnings: set[str] = set()

    def translate(
        self,
        sources: list[Ids],
        measure: bool = True,
        texts: int | None = None,
        ban_unknown: bool = False,
    ) -> list[Record]:
        """The server says which translations it cut off, since a count of their ids may not."""
        return self._translate(sources, SearchOptions(measure, texts, ban_unknown))

    def _translate(self, sources: list[Ids], options: SearchOptions) -> list[Record]:
        if not self._settings.samples:
            replies = self._translations([self._draw(ids) for ids in sources])
            return [self._searched(ids, reply) for ids, reply in zip(sources, replies, strict=True)]

        metric = bleu_metric(self._tokenizer.target.language)
        records = []
        for ids, replies in zip(
            sources, self._samples(sources, self._settings.samples), strict=True
        ):
            rejected = [reply for reply in replies if reply.rejection]
            if rejected:
                records.append(self._searched(ids, rejected[0]))
                continue
            record = with_consensus(self._record(ids, replies), metric)
            chosen = next(reply for reply in replies if reply.text == record.best.text)
            record.warnings = self._warnings_of(ids, chosen)
            records.append(record)
        return records

    def sample(self, sources: list[Ids], count: int, ban_unknown: bool = False) -> list[Record]:
        """A sample that was cut off or rejected is left out, unless it is the only one left."""
        records = []
        for ids, replies in zip(sources, self._samples(sources, count), strict=True):
            whole = [reply for reply in replies if not reply.is_cut and not reply.rejection]
            records.append(self._record(ids, whole) if whole else self._searched(ids, replies[0]))
        return records

    def score(self, sources: list[Ids], targets: list[Ids]) -> list[Record]:
        """The ids of a scored translation are the server's tokens, and not the given ones."""
        pairs = [
            (self._tokenizer.source.decode(source), self._tokenizer.target.decode(target))
            for source, target in zip(sources, targets, strict=True)
        ]
        if pairs and self._server.can_score():
            replies = self._replies([self._scoring_task(*pair) for pair in pairs])
        else:
            replies = [Reply(translation) for _, translation in pairs]
        self._took_a_pair |= not all(reply.rejection for reply in replies)
        for reply in replies:
            if reply.rejection:
                self._warn_once(_SOME_UNSCORED, f" It said of one: {reply.rejection}.")
            elif not reply.tokens and not self._server.can_score():
                self._warn_once(NO_SCORING)
        return [self._record(ids, [reply]) for ids, reply in zip(sources, replies, strict=True)]

    def encoder_states(self, sources: list[Ids]) -> Iterator[np.ndarray]:
        raise SpaError(NO_STATES)

    @property
    def identity(self) -> dict[str, Any]:
        return super().identity | self._endpoint

    @property
    def has_rejected_every_pair(self) -> bool:
        return _SOME_UNSCORED in self._warnings and not self._took_a_pair

    def _draw(self, source: Ids, temperature: float = 0.0, seed: int = 0) -> Draw:
        most_tokens = self.length_limit(source) + 1  # a server counts the end too
        return Draw(self._tokenizer.source.decode(source), most_tokens, temperature, seed)

    def _samples(self, sources: list[Ids], count: int) -> list[list[Reply]]:
        """Each sample is a request of its own, because llama.cpp limits `n` to its slots."""
        draws = [
            self._draw(ids, self._settings.temperature, seed)
            for ids in sources
            for seed in sample_seeds(self._settings.seed, ids, count)
        ]
        replies = self._translations(draws)
        return [replies[start : start + count] for start in range(0, len(replies), count)]

    def _translations(self, draws: list[Draw]) -> list[Reply]:
        tasks = [
            _Task(
                partial(self._server.translation, draw),
                partial(self._bodies.translating, draw, RICHEST),
                len(draw.source),
            )
            for draw in draws
        ]
        replies = self._replies(tasks)
        for reply in replies:
            if reply.rejection:
                self._warn_once(_SOME_UNTRANSLATED, f" For one, the reason is: {reply.rejection}.")
            if not reply.tokens and reply.text and not reply.is_cut:
                self._warn_once(NO_LOG_PROBS)
            if reply.lacks_tokens and not reply.text.isascii():
                self._warn_once(_MISSING_TOKENS)
        return replies

    def _scoring_task(self, source: str, translation: str) -> _Task:
        return _Task(
            partial(self._server.scores, source, translation),
            partial(self._bodies.scoring, source, translation, RICHEST),
            len(source) + len(translation),
        )

    def _replies(self, tasks: list[_Task]) -> list[Reply]:
        """Returns the replies in order. Those that an unfinished run got are not asked for."""
        unfinished = self._unfinished
        replies: dict[int, Reply] = {}
        if unfinished:
            earlier = (kept_reply(unfinished, task.body()) for task in tasks)
            replies = {
                place: reply
                for place, reply in enumerate(earlier)
                if reply and reply.model == self._served_model
            }
        # The longest start first, so that the server does not end on one of them alone.
        order = sorted(range(len(tasks)), key=lambda place: -tasks[place].size)
        waiting = {place: tasks[place].run for place in order if place not in replies}
        with closing(as_they_come(waiting, self._concurrency)) as arrivals:
            for place, reply in arrivals:
                replies[place] = reply
                if unfinished:
                    keep_reply(unfinished, tasks[place].body(), reply)
        return [replies[place] for place in range(len(tasks))]

    @cached_property
    def _served_model(self) -> str | None:
        """llama.cpp answers to any name, so only its own tells whether the model has changed."""
        return self._server.served_model()

    def _searched(self, source: Ids, reply: Reply) -> Record:
        record = self._record(source, [reply])
        record.warnings = self._warnings_of(source, reply)
        return record

    def _warnings_of(self, source: Ids, reply: Reply) -> list[str]:
        if reply.rejection:
            return [f"{NOT_TRANSLATED} ({reply.rejection})"]
        if reply.cut_by:
            return [f"the translation was cut off by the server ({reply.cut_by})"]
        if reply.is_cut:
            return [f"the translation was cut off at {self.length_limit(source)} tokens"]
        return []

    def _record(self, source: Ids, replies: list[Reply]) -> Record:
        return Record(source, np.empty(0, np.float32), list(map(self._hypothesis, replies)))

    def _hypothesis(self, reply: Reply) -> Hypothesis:
        if not reply.tokens:
            return Hypothesis(
                self._tokenizer.target.encode(reply.text), np.empty(0), {}, reply.text
            )
        spellings, log_probs, entropies = zip(*reply.tokens, strict=True)
        has_entropies = all(
            token.least_entropy is not None for token in reply.tokens if token.log_prob is not None
        )
        measures = {"TU": np.array(entropies, float)} if has_entropies else {}  # None becomes NaN
        ids = [*map(token_id, spellings[:-1]), END]
        return Hypothesis(ids, np.array(log_probs, float), measures, reply.text)

    def _warn_once(self, message: str, example: str = "") -> None:
        if message not in self._warnings:
            self._warnings.add(message)
            log.warning(f"Warning: {message}{example}")


def check_settings(settings: Decoding) -> None:
    """Refuses the searches that the protocol has no way to ask for."""
    if settings.beam > 1 or settings.dropout_samples:
        raise SpaError(
            "A model behind a server has no beam search and no dropout.",
            "Leave those settings out, or draw several translations with --samples.",
        )
