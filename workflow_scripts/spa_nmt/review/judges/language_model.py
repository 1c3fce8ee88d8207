"""A language model on an OpenAI-compatible server, as a judge."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from threading import BoundedSemaphore, Event, Lock
from typing import NamedTuple

from spa_nmt.common.errors import SpaError
from spa_nmt.common.progress import log
from spa_nmt.common.reasoning import NO_THINKING, REASONING_TOKENS, answer_start
from spa_nmt.remote.access import Access
from spa_nmt.remote.addresses import base_url
from spa_nmt.remote.client import LIMIT_NAMES, Client, Json, Refusal, Rejection
from spa_nmt.remote.pool import as_they_come
from spa_nmt.review.judges import prompt
from spa_nmt.review.judges.base import Answers, Judge, NoRuling, Question, Ruling

ANSWER_TOKENS = 512
_ROUTE = "/chat/completions"
_PROBE = Question("Yes", "Oui", ("en", "fr"))
_UNREADABLE = NoRuling("its reply could not be read")

_SCHEMAS = [
    {"type": "json_schema", "json_schema": {"name": "errors", "strict": True, "schema": schema}}
    for schema in (prompt.schema(is_bounded=True), prompt.schema(is_bounded=False))
]
# What is wanted of each field, the best value first. A server may refuse any of them.
_WISHES: dict[str, tuple[object, ...]] = {
    "response_format": (*_SCHEMAS, {"type": "json_object"}),
    "reasoning_effort": ("none", "minimal", "low"),  # for Ollama and OpenAI
    "chat_template_kwargs": (NO_THINKING,),  # for vLLM and llama.cpp
    "temperature": (0,),
}


class _Dialect(NamedTuple):
    """How a request is put, apart from its question."""

    limit_name: str
    fields: Json
    has_system_role: bool = True  # which Gemma's and early Mistral's templates refuse


class _Reply(NamedTuple):
    answer: str  # without any reasoning
    needs_room: bool  # whether it was cut off after reasoning


class LanguageModelJudge(Judge):
    """It names errors, their severity and their words.

    address_setting: how the user gave the address, for the remedies of errors.
    """

    def __init__(self, address: str, model: str | None, address_setting: str = "--judge") -> None:
        url = base_url(address, "The judge's address")
        if not (model or "").strip():
            raise SpaError(
                "A judge on a server needs its model's name.",
                f"Give one of those that {url}/models lists.",
                flag_advice="The option is --judge-model.",
            )
        self.name = str(model).strip()
        self._client = Client(Access.for_judge(url), address_setting)
        self._slots = BoundedSemaphore(self._client.access.concurrency)  # for all threads together
        wishes = {field: values[0] for field, values in _WISHES.items()}
        self._dialect = _Dialect(LIMIT_NAMES[0], wishes)
        self._is_dialect_taken = False
        self._probing = Lock()
        self._does_reason = False
        self._served_model: object = None

    @property
    def identity(self) -> list[str]:
        """llama.cpp answers to any name, so the server is asked which model it has loaded."""
        self._settle_dialect()
        return [self.name, str(self._served_model), self._client.access.url, prompt.INSTRUCTIONS]

    def announcement(self, questions: Sequence[Question]) -> str:
        self._settle_dialect()
        return (
            f"Translations to send to {self.name} at {self._client.access.url}: "
            f"{len(questions):,}, in about {prompt.tokens_to_send(questions):,} tokens. "
            f"Each reply may have {self._limit(self._dialect):,}."
        )

    def rule(self, questions: Sequence[Question]) -> Answers:
        self._settle_dialect()
        requests = {question: partial(self._answer, question) for question in questions}
        return as_they_come(requests, self._client.access.concurrency)

    def _answer(self, question: Question, stop: Event) -> Ruling | NoRuling:
        try:
            limit = self._limit(self._dialect)
            reply = self._reply(question, self._dialect, limit, stop)
            if reply.needs_room and limit == ANSWER_TOKENS:
                reply = self._reply(question, self._dialect, limit + REASONING_TOKENS, stop)
                self._keep_room_for_reasoning()
        except Rejection as rejection:
            self._try(self._dialect, stop)  # which raises if the server itself is at fault
            return NoRuling(f"its server answered {rejection.reason}")
        return prompt.ruling_in(reply.answer, question) or _UNREADABLE

    def _limit(self, dialect: _Dialect) -> int:
        may_reason = self._does_reason or dialect.limit_name != LIMIT_NAMES[0]
        return ANSWER_TOKENS + (REASONING_TOKENS if may_reason else 0)

    def _keep_room_for_reasoning(self) -> None:
        with self._probing:
            if not self._does_reason:
                log.warning(
                    "Warning: the judge reasons although it is asked not to, so each reply may "
                    f"take {REASONING_TOKENS:,} more tokens."
                )
            self._does_reason = True

    def _reply(self, question: Question, dialect: _Dialect, limit: int, stop: Event) -> _Reply:
        messages = prompt.messages(question)
        case = messages[-1]["content"]
        if not dialect.has_system_role:
            messages = [{"role": "user", "content": f"{prompt.INSTRUCTIONS}\n\n{case}"}]
        body = {"model": self.name, "messages": messages, dialect.limit_name: limit}
        with self._slots:
            answer = self._client.post(_ROUTE, body | dialect.fields, stop)
        try:
            choice = answer["choices"][0]
            message = choice["message"]
            content = message.get("content")
        except (LookupError, TypeError, AttributeError):
            raise self._client.not_compatible(_ROUTE) from None
        if question is _PROBE:
            self._served_model = answer.get("model")
        text = self._client.access.without_key(content) if isinstance(content, str) else ""
        start = 0 if text.lstrip().startswith("{") else answer_start(text, case)
        reasons = start != 0 or bool(message.get("reasoning_content") or message.get("reasoning"))
        is_cut = choice.get("finish_reason") == "length"
        return _Reply("" if start is None else text[start:], is_cut and reasons)

    def _try(self, dialect: _Dialect, stop: Event) -> None:
        """Sends a trivial question. OpenAI refuses a limit that reasoning uses up."""
        limit = 1 if dialect.limit_name == LIMIT_NAMES[0] else self._limit(dialect)
        self._reply(_PROBE, dialect, limit, stop)

    def _settle_dialect(self) -> None:
        """Finds out once what the server takes, before any of the user's text goes to it."""
        with self._probing:
            if self._is_dialect_taken:
                return
            stop = Event()
            try:
                self._try(self._dialect, stop)
            except Rejection:
                self._dialect = self._richest_dialect(stop)
                _warn_of_losses(self._dialect)
            self._is_dialect_taken = True

    def _richest_dialect(self, stop: Event) -> _Dialect:
        """Starts from the least that will do, and adds each wish that the server grants."""
        plain = [_Dialect(name, {}, role) for role in (True, False) for name in LIMIT_NAMES]
        dialect = self._first_taken(plain, stop)
        for field, values in _WISHES.items():
            richer = [dialect._replace(fields=dialect.fields | {field: value}) for value in values]
            with suppress(Rejection):
                dialect = self._first_taken(richer, stop)
        return dialect

    def _first_taken(self, dialects: list[_Dialect], stop: Event) -> _Dialect:
        rejections = []
        for dialect in dialects:
            try:
                self._try(dialect, stop)
            except Rejection as rejection:
                rejections.append(rejection)
            else:
                return dialect
        first = rejections[0]
        if not isinstance(first, Refusal):
            raise first
        raise Refusal(
            f"The judge at {self._client.access.url} answered {first.reason}. Check the model's "
            "name, and that it is a model for chat.",
            first.reason,
        )


def _warn_of_losses(dialect: _Dialect) -> None:
    if dialect.fields.get("response_format") not in _SCHEMAS:
        log.warning(
            "Warning: the judge's server refuses a JSON schema, so more replies may be unreadable."
        )
    if "temperature" not in dialect.fields:
        log.warning("Warning: the judge's server refuses a temperature, so its rulings may vary.")
