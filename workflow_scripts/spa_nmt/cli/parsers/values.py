"""Converts and checks the values of options, as argparse's `type` does."""

import re
from argparse import ArgumentTypeError

_LINE_COUNT = r"[1-9]\d*"
_PERCENTAGE = r"\d+(\.\d+)?%"
_THOUSANDS_SEPARATOR = r"(?<=\d)[ ,_](?=\d{3})"
_WORD_BUDGET = r"\d+words"
_SHARE_BUDGET = r"(100|\d\d?(\.\d+)?)%"


def positive(text: str) -> int:
    """Returns a whole number above 0."""
    if not text.isdecimal() or int(text) == 0:
        raise ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)


def portion(text: str) -> str:
    """Returns a number of lines, or a percentage of them, as it was written."""
    is_share = re.fullmatch(_PERCENTAGE, text) and 0 < float(text[:-1]) <= 100
    if not is_share and not re.fullmatch(_LINE_COUNT, text):
        raise ArgumentTypeError(f"'{text}' is neither a number of lines nor a share such as 10%")
    return text


def budget(text: str) -> str:
    """Returns a review budget in its plain form: "2,000 Words" becomes "2000words"."""
    plain = re.sub(rf"{_THOUSANDS_SEPARATOR}|\s", "", text.lower())
    if not re.fullmatch(f"{_WORD_BUDGET}|{_SHARE_BUDGET}", plain):
        raise ArgumentTypeError(
            f"'{text}' is neither words, as in 2000words, nor a share of the rows such as 10%"
        )
    return plain


def language(text: str) -> str:
    """Returns a language tag in lower case, with hyphens."""
    return text.lower().replace("_", "-")


def column(text: str) -> int | str:
    """Returns a table column's number, counted from 1, or else its title."""
    name = text.strip()
    return positive(name) if name.isdecimal() else name
