"""The work of one request. It runs in a thread of its own, and stops when its client has gone."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from typing import TypeVar

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect

T = TypeVar("T")


class Job:
    """What a handler and the batchers know of a request, apart from its fields."""

    def __init__(self, base_url: str = "") -> None:
        self.base_url = base_url  # the server's address, as the client gave it
        self.abandoned = Event()
        self.tokens = 0  # how many it has given to the models so far

    def stop_if_abandoned(self) -> None:
        if self.abandoned.is_set():
            raise ClientDisconnect

    def while_wanted(self, results: Iterable[T]) -> Iterator[T]:
        """Passes on results that are computed lazily, for as long as the client waits."""
        for result in results:
            self.stop_if_abandoned()
            yield result


class Jobs:
    """Runs up to `most` jobs at once, and refuses any more."""

    def __init__(self, most: int) -> None:
        self.in_hand = 0
        self._most = most
        self._threads = ThreadPoolExecutor(most, thread_name_prefix="request")

    async def run(self, request: Request, work: Callable[[Job], T]) -> T:
        """Returns the result of `work`. The request's body must have been read."""
        if self.in_hand >= self._most:
            message = f"{self._most:,} requests are in hand. Try again soon."
            raise HTTPException(429, message, {"Retry-After": "1"})
        job = Job(str(request.base_url))
        watcher = asyncio.create_task(_watch_client(request, job))
        self.in_hand += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, work, job)
        finally:
            self.in_hand -= 1
            watcher.cancel()
            job.abandoned.set()  # stops the thread, if this task itself was cancelled


async def _watch_client(request: Request, job: Job) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
    job.abandoned.set()
