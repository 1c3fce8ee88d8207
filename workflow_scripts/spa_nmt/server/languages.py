"""Languages as clients and the page see them: codes in BCP 47's case, with names."""

from functools import cache

from babel import Locale, localedata
from pydantic import BaseModel

from spa_nmt.common.languages import code_of, parse

_RIGHT_TO_LEFT_SCRIPTS = ("adlm", "arab", "hebr", "nkoo", "rohg", "syrc", "thaa")
# Translators tell these apart, though they share a language's code.
_VARIANTS = ("pt-BR", "pt-PT", "sr-Latn", "zh-Hans", "zh-Hant")


class Language(BaseModel):
    code: str
    name: str


def name_of(tag: str) -> str:
    """Returns the English name, with the script and the region that the tag states."""
    english = Locale("en")
    name = english.languages.get(parse(tag).language)
    if name is None:
        return code_of(tag)
    details = [
        english.scripts.get(subtag) or english.territories.get(subtag)
        for subtag in code_of(tag).split("-")[1:]
    ]
    stated = ", ".join(filter(None, details))
    return f"{name} ({stated})" if stated else name


def described(tag: str) -> Language:
    return Language(code=code_of(tag), name=name_of(tag))


def direction_of(tag: str) -> str:
    """Returns the value of HTML's `dir` for text in a language."""
    script = parse(tag).script
    if not script:
        return "auto"
    return "rtl" if script in _RIGHT_TO_LEFT_SCRIPTS else "ltr"


@cache
def known_languages() -> list[Language]:
    """Returns the languages that the page offers, by name."""
    named = map(str, Locale("en").languages)
    codes = [code for code in named if "_" not in code and localedata.exists(code)]
    return sorted(map(described, [*codes, *_VARIANTS]), key=lambda language: language.name)
