"""Language tags as people and models write them: de, pt-BR, zh_Hant, deu_Latn, en_XX."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import NamedTuple

from babel import Locale, localedata
from babel.core import get_global

_TAG_SHAPE = re.compile(r"[a-z]{2,3}([-_]\w{2,4}){0,2}")
_ROLE_OF_COLUMN = re.compile(r"^(source|target|src|tgt|text|translation)[ :_-]+")
_BRACKET = re.compile(r"[()\[\]]")
_NO_REGION = "xx"  # as in mBART's en_XX


class Tag(NamedTuple):
    """The parts of a language tag, in lower case."""

    language: str
    script: str  # as written, or else the likely one; empty for a language that CLDR does not know
    region: str  # as written


def normalised(tag: str) -> str:
    """Returns a tag in lower case, with hyphens."""
    return tag.strip().lower().replace("_", "-")


@lru_cache(maxsize=4096)
def parse(tag: str) -> Tag:
    """Returns a tag's parts, with the language's shortest code: `deu_Latn` has `de`."""
    language, *subtags = normalised(tag).split("-")
    aliases = {**get_global("language_aliases"), "no": "nb"}
    language = aliases.get(language, language)
    script = next((subtag for subtag in subtags if _is_script(subtag)), "")
    region = next((subtag for subtag in subtags if _is_region(subtag)), "")
    return Tag(language, script or _likely_script(language, region), region)


def _is_script(subtag: str) -> bool:
    return len(subtag) == 4 and subtag.isalpha()


def _is_region(subtag: str) -> bool:
    return (len(subtag) == 2 or subtag.isdecimal()) and subtag != _NO_REGION


def _likely_script(language: str, region: str) -> str:
    likely_tags = get_global("likely_subtags")
    full_tag = likely_tags.get(f"{language}_{region.upper()}") or likely_tags.get(language)
    return full_tag.split("_")[1].lower() if full_tag else ""


def best_match(wanted: str, tags: Iterable[str], any_region: bool = False) -> str | None:
    """Returns the wanted tag if it is among the `tags`, or else one of its language and script.

    A tag of another region is no match, unless `any_region` will do.
    """
    wanted_parts = parse(wanted)

    def fits(tag: str) -> bool:
        parts = parse(tag)
        if (parts.language, parts.script) != (wanted_parts.language, wanted_parts.script):
            return False
        return any_region or not wanted_parts.region or parts.region in ("", wanted_parts.region)

    def distance(tag: str) -> tuple[bool, ...]:
        region = parse(tag).region
        return normalised(tag) != normalised(wanted), region != wanted_parts.region, bool(region)

    return min(filter(fits, tags), key=distance, default=None)


@cache
def _codes_by_name(language: str) -> dict[str, str]:
    """Returns the code of each language, by the name that it has in one language."""
    return {name.casefold(): code for code, name in Locale(language).languages.items()}


def named_in(title: str, languages: Iterable[str] = ()) -> str | None:
    """Returns the tag of the language that a column's title names, or None.

    The title may be "de-DE", "German" or "Target (de)", or "Deutsch" if `languages` has German.
    """
    codes = dict(_codes_by_name("en"))
    for tag in languages:
        language = parse(tag).language
        if localedata.exists(language):
            codes |= _codes_by_name(language)

    title = _ROLE_OF_COLUMN.sub("", title.casefold())
    name, *bracketed = (part.strip() for part in _BRACKET.split(title))
    candidates = [codes.get(title, "")]
    # The brackets count in "(de)" and "German (de-AT)", but the UK of "English (UK)" is no tag.
    if not name or (name in codes and "-" in title):
        candidates += bracketed[:1]
    candidates.append(codes.get(name, name))
    return next(filter(_is_known_tag, candidates), None)


def _is_known_tag(text: str) -> bool:
    return bool(_TAG_SHAPE.fullmatch(text)) and parse(text).language in Locale("en").languages


def english_name(tag: str) -> str:
    """Returns a language's name in English, or the tag itself if CLDR does not know it."""
    return Locale("en").languages.get(parse(tag).language, tag)


def variety_name(tag: str) -> str:
    """Returns the English name with what a writer must know: "Brazilian Portuguese" for pt-BR."""
    english = Locale("en")
    language, script, region = parse(tag)
    for variety in (f"{language}_{region.upper()}", f"{language}_{script.title()}"):
        if variety in english.languages:
            return english.languages[variety]
    if script != _likely_script(language, "") and script.title() in english.scripts:
        return f"{english_name(tag)} ({english.scripts[script.title()]})"
    return english_name(tag)
