"""Progress lines. They go through `logging`, so a job can send them to its log and the terminal."""

import logging
import sys
import time

from spa_nmt.common.screens import for_screen

log = logging.getLogger("spa")


class _ScreenFormatter(logging.Formatter):
    """A message may quote a key, a title or a server's reply, which must stay text."""

    def format(self, record: logging.LogRecord) -> str:
        return for_screen(super().format(record))


def show_on_terminal() -> None:
    """Sends progress and warnings to standard error."""
    if not log.handlers:
        handler = logging.StreamHandler(sys.stderr)
        handler.setFormatter(_ScreenFormatter())
        log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False


class Ticker:
    """Logs the message that it is called with, but at most once in `seconds`."""

    def __init__(self, seconds: float = 15) -> None:
        self._seconds = seconds
        self._last = time.monotonic()

    def __call__(self, message: str) -> None:
        if time.monotonic() - self._last >= self._seconds:
            self._last = time.monotonic()
            log.info(message)
