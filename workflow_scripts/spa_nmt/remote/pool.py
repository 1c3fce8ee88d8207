"""Sends several requests at once, and calls them off as soon as one of them fails for good."""

from collections.abc import Callable, Generator, Mapping
from multiprocessing.pool import ThreadPool
from threading import Event
from typing import TypeVar

Key = TypeVar("Key")
Result = TypeVar("Result")


def as_they_come(
    requests: Mapping[Key, Callable[[Event], Result]], at_once: int
) -> Generator[tuple[Key, Result], None, None]:
    """Starts the requests in their order, and yields each one's key and result as it ends.

    A request gets an event, and must send nothing once that is set. After a failure, the results
    of those that were under way are still yielded, since they are paid for. Then it is raised.
    """
    if not requests:
        return
    stop = Event()
    failures: list[Exception] = []

    def attempt(key: Key) -> tuple[Key, Result] | None:
        try:
            return None if stop.is_set() else (key, requests[key](stop))
        except Exception as failure:
            failures.append(failure)
            stop.set()  # before this thread can take up another request
            return None

    # Unlike an executor, this lets an interrupted process end while requests are still open.
    with ThreadPool(min(at_once, len(requests))) as pool:
        try:
            yield from filter(None, pool.imap_unordered(attempt, requests))
        finally:
            stop.set()
    if failures:
        raise failures[0]
