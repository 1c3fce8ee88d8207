"""Finds the tag by which a model knows the language that a user named.

A tag is a token, such as `>>deu<<`, and its code is the language in it, `deu`.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from spa_nmt.common.errors import SpaError
from spa_nmt.common.languages import normalised, parse

# Codes that models use, and the ordinary codes that CLDR's aliases do not connect them with.
_ORDINARY_CODES = {
    "aka": "ak",  # Akan and Twi, which CLDR takes for one language
    "twi": "tw",
    "fuv": "ff",  # NLLB's one variety each of Fula, Pashto and Quechua
    "pbt": "ps",
    "quy": "qu",
    "ns": "nso",  # M2M-100's own code for Northern Sotho
    "pob": "pt-br",  # OPUS's own code for Brazilian Portuguese
    "prs": "fa-af",  # Dari
}
_ORDINARY_SCRIPTS = {"hang": "kore"}  # Korean in Hangul, and Korean as it is usually written
# In OPUS-MT's data, a bare code for these marks text in either script.
_LANGUAGES_OF_TWO_SCRIPTS = {"zh"}


class _Code(NamedTuple):
    """What a code says."""

    spelling: str  # all of it, in lower case and with hyphens
    first_subtag: str  # the language as it is written
    ordinary_subtag: str  # the same, after `_ORDINARY_CODES`
    language: str  # the same, after CLDR's aliases too
    script: str  # as written, or else the likely one
    region: str
    states_script: bool

    @property
    def is_bare(self) -> bool:
        return not self.states_script and not self.region


def _read(code: str) -> _Code:
    spelling = normalised(code)
    first_subtag, *others = spelling.split("-")
    subtags = [*_ORDINARY_CODES.get(first_subtag, first_subtag).split("-"), *others]
    tag = parse("-".join(subtags))
    return _Code(
        spelling=spelling,
        first_subtag=first_subtag,
        ordinary_subtag=subtags[0],
        language=tag.language,
        script=_ORDINARY_SCRIPTS.get(tag.script, tag.script),
        region=tag.region,
        states_script=tag.script in others,
    )


def matching_code(wanted: str, codes: Iterable[str], as_source: bool = False) -> str | None:
    """Returns the one of a model's codes that best serves the `wanted` language, if any does.

    Any region will do, but not another script, unless `wanted` is a bare language. A model is taken
    to read every script of a bare language, so `as_source` lets `zho` serve `zh-TW`.
    """
    goal = _read(wanted)

    def fits(code: _Code) -> bool:
        if code.language != goal.language:
            return False
        return code.script == goal.script or goal.is_bare or (as_source and code.is_bare)

    def drawbacks(code: _Code) -> tuple[bool, ...]:
        """The first counts most."""
        needs_script = code.language in _LANGUAGES_OF_TWO_SCRIPTS
        return (
            code.spelling != goal.spelling,
            code.script != goal.script,
            code.region != goal.region,
            bool(code.region),
            code.first_subtag != goal.first_subtag,
            code.ordinary_subtag != goal.ordinary_subtag,
            code.states_script != needs_script,
        )

    meanings = {code: _read(code) for code in codes}
    fitting = [code for code, meaning in meanings.items() if fits(meaning)]
    return min(fitting, key=lambda code: drawbacks(meanings[code]), default=None)


def is_one_language(code: str) -> bool:
    """Says whether a code names a language that CLDR knows, rather than a group of languages."""
    return bool(_read(code).script)


def tags_among(symbols: Iterable[str], pattern: re.Pattern[str]) -> dict[str, str]:
    """Returns the symbols that match `pattern`, by the text of its group `code`."""
    matches = filter(None, map(pattern.fullmatch, symbols))
    return {match["code"]: match[0] for match in matches}


def source_tag(model_name: str, wanted: str, tags: dict[str, str]) -> str:
    """Returns the tag for a source language, or refuses it with the codes that the model has."""
    code = matching_code(wanted, tags, as_source=True)
    if code is None:
        raise _refusal(model_name, f"from '{wanted}'", tags)
    return tags[code]


def target_tag(model_name: str, wanted: str, tags: dict[str, str]) -> str:
    """Returns the tag for a target language, or refuses it with the codes that the model has."""
    code = matching_code(wanted, tags)
    if code is None:
        raise _refusal(model_name, f"into '{wanted}'", tags)
    return tags[code]


def _refusal(model_name: str, direction: str, codes: Iterable[str]) -> SpaError:
    known = ", ".join(sorted(codes))
    return SpaError(f"{model_name} does not translate {direction}. It has: {known}.")
