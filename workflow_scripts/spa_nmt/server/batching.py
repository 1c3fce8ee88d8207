"""One thread for each model. It takes all the requests that are waiting as one batch."""

import asyncio
import time
from collections import defaultdict
from concurrent.futures import Future
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any, NamedTuple

from spa_nmt.translate.rows import Row
from spa_nmt.translate.translator import Translator

PIECE = 64  # segments of one request in a batch, so that a large file does not hold up the others
GATHER = 0.02  # seconds to wait, at most, for as many requests as the last batch had


class _Work(NamedTuple):
    items: list[Any]  # segments, or pairs of them
    nbest: int  # 0 to score
    result: Future


class Batcher:
    def __init__(self, translator: Translator) -> None:
        self.translator, self._queue = translator, SimpleQueue[_Work]()
        self.languages = translator.tokenizer.source.language, translator.tokenizer.target.language
        Thread(target=self._serve, daemon=True).start()

    async def rows(self, items: list[Any], nbest: int = 1) -> list[Row]:
        rows: list[Row] = []
        for first in range(0, len(items), PIECE):
            self._queue.put(work := _Work(items[first : first + PIECE], nbest, Future()))
            rows += await asyncio.wrap_future(work.result)
        for number, row in enumerate(rows, 1):
            row.line = number
        return rows

    def _serve(self) -> None:
        expected = 1
        while True:
            waiting, deadline = [self._queue.get()], time.monotonic() + GATHER
            with suppress(Empty):
                while True:
                    waiting.append(
                        self._queue.get(
                            len(waiting) < expected, max(0.0, deadline - time.monotonic())
                        )
                    )
            groups = defaultdict[int, list[_Work]](list)
            for work in filter(lambda work: work.result.set_running_or_notify_cancel(), waiting):
                groups[work.nbest].append(work)
            for group in groups.values():
                self._answer(group)
            expected = len(waiting) + self._queue.qsize()

    def _answer(self, group: list[_Work]) -> None:
        """A batch that fails is taken one request at a time, so that only the one at fault fails."""
        items, nbest = [item for work in group for item in work.items], group[0].nbest
        try:
            rows = (
                self.translator.translate(items, nbest)
                if nbest
                else self.translator.score(*zip(*items, strict=True))
            )
        except Exception as error:  # whatever it is, its request is told
            for work in group:
                self._answer([work]) if group[1:] else work.result.set_exception(error)
            return
        for work in group:
            own, rows = rows[: len(work.items)], rows[len(work.items) :]
            work.result.set_result(own)
