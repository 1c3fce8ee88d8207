"""Holds the result of /translate_file until its client fetches it.

LibreTranslate's clients expect an address, and not the file. So the result waits in memory, under
a name that cannot be guessed, for one download or a short time. Nothing else outlives a request.
"""

import secrets
from threading import Lock, Timer
from typing import NamedTuple

from fastapi import HTTPException

KEPT_SECONDS = 120.0
MOST_BYTES = 100_000_000  # of all that waits


class _Waiting(NamedTuple):
    name: str
    content: bytes
    expiry: Timer


class Handover:
    def __init__(self, kept_seconds: float = KEPT_SECONDS) -> None:
        self._kept_seconds = kept_seconds
        self._waiting: dict[str, _Waiting] = {}
        self._lock = Lock()

    def put(self, name: str, content: bytes) -> str:
        """Returns the ticket for which `take` gives the file."""
        ticket = secrets.token_urlsafe(24)
        expiry = Timer(self._kept_seconds, self.take, [ticket])
        expiry.daemon = True
        with self._lock:
            if sum(len(file.content) for file in self._waiting.values()) > MOST_BYTES:
                message = "Too many translated files wait to be downloaded. Try again soon."
                raise HTTPException(429, message, {"Retry-After": "10"})
            self._waiting[ticket] = _Waiting(name, content, expiry)
        expiry.start()
        return ticket

    def take(self, ticket: str) -> tuple[str, bytes] | None:
        """Returns a file's name and content, and forgets it."""
        with self._lock:
            file = self._waiting.pop(ticket, None)
        if file is None:
            return None
        file.expiry.cancel()
        return file.name, file.content
