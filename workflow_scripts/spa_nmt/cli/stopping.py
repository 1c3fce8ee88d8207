"""Lets a command that is told to stop remove its unfinished files first."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

_STOP_SIGNALS = (signal.SIGTERM, signal.SIGHUP)


class _Terminated(BaseException):
    """Unwinds the stack as KeyboardInterrupt does, so that every `finally` runs."""

    def __init__(self, signal_number: int) -> None:
        self.signal_number = signal_number


def _unwind(signal_number: int, _frame: object) -> NoReturn:
    raise _Terminated(signal_number)


@contextmanager
def unwinding_on_termination() -> Iterator[None]:
    """Makes SIGTERM and SIGHUP leave the block in good order before they end the process.

    A signal that is ignored, as under `nohup`, or that the caller handles is left as it is.
    """
    caught = []
    if threading.current_thread() is threading.main_thread():
        caught = [number for number in _STOP_SIGNALS if signal.getsignal(number) == signal.SIG_DFL]
    for number in caught:
        signal.signal(number, _unwind)
    try:
        yield
    except _Terminated as stop:
        signal.signal(stop.signal_number, signal.SIG_DFL)
        signal.raise_signal(stop.signal_number)  # so that the parent sees what ended us
    finally:
        for number in caught:
            signal.signal(number, signal.SIG_DFL)
