"""Errors that a user can act on."""

import difflib
import errno
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any


class SpaError(Exception):
    """Bad input or state. The message names the cause and the remedy, and is shown without a traceback."""


def nearest(name: object, choices: Iterable[str]) -> str:
    """A sentence that points from a wrong name to the right ones."""
    known = sorted(choices)
    close = difflib.get_close_matches(str(name), known, n=1)
    if close:
        return f"Did you mean '{close[0]}'?"
    return f"Choose from: {', '.join(known)}." if known else "None is defined."


def explain(error: BaseException) -> str:
    """One message for the terminal."""
    if isinstance(error, SpaError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        where = f"{error.filename}: " if error.filename else ""
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            return f"{where}the disk or your quota is full. Free some space and run again; finished work is kept."
        return f"{where}{error.strerror}."
    return f"{type(error).__name__}: {error}"


def check_version(what: str, found: object, supported: int) -> None:
    """Refuses a stored format that this release cannot read."""
    if not isinstance(found, int) or found < 1:
        raise SpaError(
            f"{what} states no format version: it is damaged, or spa-nmt did not write it."
        )
    if found > supported:
        raise SpaError(
            f"{what} has format version {found}; this release reads up to {supported}. Upgrade spa-nmt."
        )


def check_number(name: str, value: Any, least: float, most: float, whole: bool = False) -> None:
    suited = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if not suited or not least <= value <= most:
        raise SpaError(
            f"{name} must be a {'whole ' * whole}number from {least:,} to {most:,}, not {value!r}."
        )
