"""Converts and checks the values of options, as argparse's `type` does."""

import re
from argparse import ArgumentTypeError

from spa_nmt.common.errors import SpaError

_COUNT = r"[1-9]\d*"
_PERCENTAGE = r"\d+(\.\d+)?%"
_THOUSANDS_SEPARATOR = r"(?<=\d)[ ,_](?=\d{3})"
_WORD_BUDGET = r"\d+words"
_SHARE_BUDGET = r"(100|\d\d?(\.\d+)?)%"
_SIDES = ("source", "target")  # fairseq's data often has these in the place of languages


def positive(text: str) -> int:
    """Returns a whole number above 0."""
    if not text.isdecimal() or int(text) == 0:
        raise ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)


def portion(text: str) -> str:
    """Returns a number of lines or of words, or a percentage of the lines, in its plain form."""
    plain = _plain_amount(text)
    is_share = re.fullmatch(_PERCENTAGE, plain) and 0 < float(plain[:-1]) <= 100
    if not is_share and not re.fullmatch(f"{_COUNT}(words)?", plain):
        raise ArgumentTypeError(
            f"'{text}' is neither a number of lines, nor words as in 2000words, nor a share such "
            "as 10%"
        )
    return plain


def _plain_amount(text: str) -> str:
    """Turns "2,000 Words" into "2000words"."""
    return re.sub(rf"{_THOUSANDS_SEPARATOR}|\s", "", text.lower())


def budget(text: str) -> str:
    """Returns a review budget in its plain form."""
    plain = _plain_amount(text)
    if not re.fullmatch(f"{_WORD_BUDGET}|{_SHARE_BUDGET}", plain):
        raise ArgumentTypeError(
            f"'{text}' is neither words, as in 2000words, nor a share of the rows such as 10%"
        )
    return plain


def language(text: str) -> str:
    """Returns the tag of a language, given as a code or a name."""
    from spa_nmt.common.languages import resolve  # Babel would slow down every --help

    try:
        return resolve(text)
    except SpaError as error:
        raise ArgumentTypeError(str(error)) from None


def model_language(text: str) -> str:
    """Returns what `language` does, but keeps any code, since a model may have made it up."""
    from spa_nmt.common.languages import is_code, normalised

    return normalised(text) if is_code(text) or text in _SIDES else language(text)


def column(text: str) -> int | str:
    """Returns a table column's number, counted from 1, or else its title."""
    name = text.strip()
    return positive(name) if name.isdecimal() else name
