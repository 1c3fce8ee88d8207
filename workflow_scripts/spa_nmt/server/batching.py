"""Shares one model fairly among requests.

Each request takes its texts apart in its own thread, and hands the sentences to the model's
`Batcher` in slices that take about `TURN_SECONDS` each. The batcher works in turns:

- Slices of short requests go first, and those that wait together are one batch.
- Long requests take a turn each, in rotation, whenever no short one waits, and at least once
  every `LONGEST_PAUSE_SECONDS`.

One very long sentence cannot be sliced. If the backend allows two calls at once, a second thread
answers short requests beside a turn that overruns.
"""

import time
from concurrent.futures import Future
from dataclasses import dataclass, field
from threading import Condition, Thread
from typing import Any

from starlette.requests import ClientDisconnect

from spa_nmt.backends.interface import Backend, Ids
from spa_nmt.records import Record
from spa_nmt.server.jobs import Job

TURN_SECONDS = 0.35
OVERRUN_SECONDS = 0.45
LONGEST_PAUSE_SECONDS = 1.0
GATHER_SECONDS = 0.02  # the longest wait for as many short requests as the last turn had
FIRST_SLICE_TOKENS = 64  # until the model's speed is known
FEWEST_SLICE_TOKENS = 32
MOST_SLICE_TOKENS = 4096
SHORT_REQUEST_TOKENS = 128  # a request is short until it has asked for more than this
MOST_SHORT_TURN_TOKENS = 1024
REENTRANT_BACKENDS = ("native",)

Sentence = tuple[Ids, ...]  # a source, or a source and its translation


@dataclass(frozen=True)
class Call:
    """A method of the backend with its options. Slices of equal calls can share a batch."""

    method: str
    arguments: tuple[Any, ...] = ()
    options: dict[str, Any] = field(default_factory=dict)


@dataclass(eq=False)
class _Slice:
    job: Job
    call: Call
    sentences: list[Sentence]
    is_short: bool
    records: Future[list[Record]] = field(default_factory=Future)

    @property
    def tokens(self) -> int:
        return sum(map(_tokens_in, self.sentences))


def _tokens_in(sentence: Sentence) -> int:
    return sum(map(len, sentence))


class Batcher:
    """Makes every call to one backend."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self._changed = Condition()
        self._waiting: list[_Slice] = []
        self._slice_tokens: dict[str, int] = {}  # by method
        self._long_turn_began: float | None = None  # while one runs
        self._long_turn_ended = 0.0
        Thread(target=self._take_turns, daemon=True).start()
        if backend.name in REENTRANT_BACKENDS:
            Thread(target=self._overtake, daemon=True).start()

    def records(self, job: Job, call: Call, sentences: list[Sentence]) -> list[Record]:
        """Returns a record for each sentence, when the job has had enough turns."""
        job.tokens += sum(map(_tokens_in, sentences))
        is_short = job.tokens <= SHORT_REQUEST_TOKENS
        remaining = sorted(range(len(sentences)), key=lambda place: _tokens_in(sentences[place]))
        records: dict[int, Record] = {}
        while remaining:
            job.stop_if_abandoned()
            room = self._slice_tokens.get(call.method, FIRST_SLICE_TOKENS)
            places = _take_longest(remaining, sentences, job.tokens if is_short else room)
            piece = _Slice(job, call, [sentences[place] for place in places], is_short)
            with self._changed:
                self._waiting.append(piece)
                self._changed.notify_all()
            records.update(zip(places, piece.records.result(), strict=True))
        return [records[place] for place in range(len(sentences))]

    def _take_turns(self) -> None:
        short_slices = 0  # in the last turn
        while True:
            turn = self._next_turn(short_slices)
            began = time.monotonic()
            self._answer(turn)
            with self._changed:
                if turn[0].is_short:
                    short_slices = len(turn) + len(self._short_slices())
                else:
                    short_slices = 0
                    self._long_turn_began = None
                    self._long_turn_ended = time.monotonic()
                    self._note_speed(turn[0], self._long_turn_ended - began)

    def _next_turn(self, expected_short_slices: int) -> list[_Slice]:
        with self._changed:
            while True:
                self._changed.wait_for(lambda: self._waiting)
                self._changed.wait_for(
                    lambda: len(self._short_slices()) >= expected_short_slices, GATHER_SECONDS
                )
                if self._waiting:  # unless the other thread has just taken it
                    break
            long_slices = [piece for piece in self._waiting if not piece.is_short]
            is_overdue = time.monotonic() - self._long_turn_ended > LONGEST_PAUSE_SECONDS
            if long_slices and (is_overdue or not self._short_slices()):
                self._waiting.remove(long_slices[0])
                self._long_turn_began = time.monotonic()
                self._changed.notify_all()
                return long_slices[:1]
            return self._take_short_turn()

    def _overtake(self) -> None:
        while True:
            with self._changed:
                if self._long_turn_began is None or not self._short_slices():
                    self._changed.wait()
                    continue
                until_overrun = self._long_turn_began + OVERRUN_SECONDS - time.monotonic()
                if until_overrun > 0:
                    self._changed.wait(until_overrun)
                    continue
                turn = self._take_short_turn()
            self._answer(turn)

    def _short_slices(self) -> list[_Slice]:
        return [piece for piece in self._waiting if piece.is_short]

    def _take_short_turn(self) -> list[_Slice]:
        """Takes the oldest short slice, and the others that can share its batch."""
        candidates = self._short_slices()
        turn = []
        tokens = 0
        for piece in candidates:
            if piece.call == candidates[0].call and tokens < MOST_SHORT_TURN_TOKENS:
                self._waiting.remove(piece)
                turn.append(piece)
                tokens += piece.tokens
        return turn

    def _note_speed(self, piece: _Slice, seconds: float) -> None:
        """Sizes the next slices by this one's speed. They grow slowly, and shrink at once."""
        room = self._slice_tokens.get(piece.call.method, FIRST_SLICE_TOKENS)
        fitting = int(piece.tokens * TURN_SECONDS / max(seconds, 1e-6))
        room = min(fitting, 2 * room, MOST_SLICE_TOKENS)
        self._slice_tokens[piece.call.method] = max(room, FEWEST_SLICE_TOKENS)

    def _answer(self, turn: list[_Slice]) -> None:
        wanted = []
        for piece in turn:
            if piece.job.abandoned.is_set():
                piece.records.set_exception(ClientDisconnect())
            else:
                wanted.append(piece)
        if wanted:
            self._decode(wanted)

    def _decode(self, pieces: list[_Slice]) -> None:
        """A batch that fails is taken one request at a time, so that only the guilty one fails."""
        call = pieces[0].call
        sentences = [sentence for piece in pieces for sentence in piece.sentences]
        sides = map(list, zip(*sentences, strict=True))
        try:
            records = getattr(self.backend, call.method)(*sides, *call.arguments, **call.options)
        except Exception as error:  # whatever it is, its request is told
            if len(pieces) == 1:
                pieces[0].records.set_exception(error)
                return
            for piece in pieces:
                self._decode([piece])
            return
        start = 0
        for piece in pieces:
            stop = start + len(piece.sentences)
            piece.records.set_result(records[start:stop])
            start = stop


def _take_longest(remaining: list[int], sentences: list[Sentence], room: int) -> list[int]:
    """Removes and returns the last places in `remaining` that fit `room` tokens, or else one."""
    places = [remaining.pop()]
    tokens = _tokens_in(sentences[places[0]])
    while remaining and tokens + _tokens_in(sentences[remaining[-1]]) <= room:
        places.append(remaining.pop())
        tokens += _tokens_in(sentences[places[-1]])
    return places


class SharedBackend:
    """Stands in for a backend during one job, and sends its sentences through the batcher."""

    def __init__(self, batcher: Batcher, job: Job) -> None:
        self._batcher = batcher
        self._job = job

    def translate(self, sources: list[Ids], *arguments: Any, **options: Any) -> list[Record]:
        call = Call("translate", arguments, options)
        return self._batcher.records(self._job, call, [(source,) for source in sources])

    def sample(self, sources: list[Ids], *arguments: Any, **options: Any) -> list[Record]:
        call = Call("sample", arguments, options)
        return self._batcher.records(self._job, call, [(source,) for source in sources])

    def score(self, sources: list[Ids], targets: list[Ids]) -> list[Record]:
        pairs: list[Sentence] = list(zip(sources, targets, strict=True))
        return self._batcher.records(self._job, Call("score"), pairs)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._batcher.backend, name)
