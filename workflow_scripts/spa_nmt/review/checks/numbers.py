"""The numbers in a text, by their values, however a language writes them."""

import re
import unicodedata
from contextlib import suppress
from decimal import Decimal
from functools import cache, lru_cache
from typing import Any, NamedTuple

from spa_nmt.common.languages import parse

_NUMBER = re.compile(
    r"((?<![^\s(\[])(?<!\d )[-\u2212\u2013])?(\d+(?:[.,:]\d+|[ '\u00a0\u202f\u2019]\d{3}(?!\d))*)"
)
_GROUPED = re.compile(r"[1-9]\d{0,2}(\D)(?:\d{2,3}\1)*\d{3}")
_LARGEST_SPELT = 10**12


class Number(NamedTuple):
    text: str
    values: frozenset[Decimal]  # 1,250 has two


def _values(digits: str) -> set[Decimal]:
    """Empty for what is several numbers, such as a date."""

    def whole(text: str) -> str | None:
        return re.sub(r"\D", "", text) if text.isdecimal() or _GROUPED.fullmatch(text) else None

    found = {Decimal(own) for own in [whole(digits)] if own}
    parts = re.fullmatch(r"(.+)([.,:])(\d+)", digits)
    if parts and parts[2] not in parts[1] and (own := whole(parts[1])):
        found.add(Decimal(f"{own}.{parts[3]}"))
    return found


@cache
def _speller(language: str) -> Any:
    from unicode_rbnf import RbnfEngine

    code = parse(language).language
    return RbnfEngine.for_language(code) if code in RbnfEngine.get_supported_languages() else None


@lru_cache(maxsize=4096)
def spellings(value: int, language: str) -> frozenset[str]:
    """As a cardinal and an ordinal, in each gender and case that CLDR has."""
    from unicode_rbnf import FormatPurpose

    found: set[str] = set()
    for purpose in (
        (FormatPurpose.CARDINAL, FormatPurpose.ORDINAL) if language and _speller(language) else ()
    ):
        with suppress(Exception):  # it has no rules for some numbers, and no one error for that
            found.update(_speller(language).format_number(value, purpose).text_by_ruleset.values())
    return frozenset(text.casefold() for text in found if not re.search(r"\d", text))


def numbers(text: str, language: str) -> list[Number]:
    found = []
    for match in _NUMBER.finditer(text):
        digits = "".join(str(unicodedata.digit(c)) if c.isdecimal() else c for c in match[2])
        before = text[max(0, match.start() - 20) : match.start()].casefold().split()[-1:]
        negative = match[1] or any(
            spelt.split()[:-1] == before for spelt in spellings(-5, language) if before
        )
        if values := _values(digits):
            found.append(
                Number(
                    match[0],
                    frozenset(value.copy_negate() if negative else value for value in values),
                )
            )
        else:
            found += [
                Number(part, frozenset({Decimal(part)})) for part in re.findall(r"\d+", digits)
            ]
    return found


def is_spelt(number: Number, text: str, language: str) -> bool:
    """Whether the text has it in words. A long one may start a compound, but not another number, as in "sixteen"."""
    wholes = (
        int(value)
        for value in number.values
        if value.copy_abs() < _LARGEST_SPELT and value == int(value)
    )
    own, text = {spelt for value in wholes for spelt in spellings(value, language)}, text.casefold()
    for spelt in own:
        if spelt >= "\u0e00" and spelt in text:  # scripts that are written without spaces
            return True
        for word in re.findall(rf"(?<!\w){re.escape(spelt)}\w*", text):
            if word in own or (
                len(spelt) > 3 and not any(word in spellings(n, language) for n in range(101))
            ):
                return True
    return False


def unmatched(texts: tuple[str, str], languages: tuple[str, str]) -> list[list[str]]:
    """Each text's numbers that the other has neither in digits nor in words."""
    left, right = (numbers(text, language) for text, language in zip(texts, languages, strict=True))
    for number in sorted(left, key=lambda number: len(number.values)):
        twins = [other for other in right if other.values & number.values]
        if twins:
            left.remove(number)
            right.remove(min(twins, key=lambda other: len(other.values)))
    return [
        [own.text for own in side if not is_spelt(own, texts[1 - n], languages[1 - n])]
        for n, side in enumerate((left, right))
    ]
