"""Keeps people's text as text where it is shown: on a terminal, and in the log of a CI job."""

import os
import re
from typing import IO, Any

# Those that change the direction of text do so to the end of the line, and so of our own words.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
# GitHub Actions obeys "::name::" at the start of a line and "##[name]" anywhere, as Azure does.
_INSIDE_COMMAND = re.compile(
    r"(?:\A|(?<=[\r\n]))[^\S\r\n]*:(?=:[\w-]+(?: [^\r\n]*)?::)|##(?=(?:vso)?\[)"
)


class Rendered(str):
    """Output in which people's text is harmless already, and whose own codes must stay."""


def without_commands(text: str) -> str:
    """Puts a space into whatever a CI runner would take for a command."""
    return _INSIDE_COMMAND.sub(r"\g<0> ", text)


def for_screen(text: str) -> str:
    """Returns the text with no commands, and no control characters but line feeds and tabs."""
    return without_commands(_CONTROL.sub(" ", text.replace("\r\n", "\n")))


def screen_line(text: str) -> str:
    """Works as `for_screen` does, and keeps the text on one line."""
    return for_screen(re.sub("\r\n|[\n\t]", " ", text))


def for_stream(text: str, stream: IO[Any]) -> str:
    """Returns the text as the stream may get it. A file gets it unchanged, as most pipes do."""
    if isinstance(text, Rendered):
        return text
    if stream.isatty():
        return for_screen(text)
    may_be_job_log = "GITHUB_ACTIONS" in os.environ and not stream.seekable()
    return without_commands(text) if may_be_job_log else text
