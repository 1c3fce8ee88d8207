"""Language tags as people and models write them: de, pt-BR, zh_Hant, deu_Latn, en_XX."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import NamedTuple

from babel import Locale, localedata
from babel.core import get_global


class Tag(NamedTuple):
    language: str
    script: str  # as written, or else the likely one; empty for a language that CLDR does not know
    region: str  # as written


def normalised(tag: str) -> str:
    return tag.strip().lower().replace("_", "-")


@lru_cache(maxsize=4096)
def parse(tag: str) -> Tag:
    language, *rest = normalised(tag).split("-")
    language = {**get_global("language_aliases"), "no": "nb"}.get(language, language)
    script = next((part for part in rest if len(part) == 4 and part.isalpha()), "")
    region = next(
        (part for part in rest if (len(part) == 2 or part.isdecimal()) and part != "xx"), ""
    )
    likely = get_global("likely_subtags")
    usual = likely.get(f"{language}_{region.upper()}") or likely.get(language) or "_"
    return Tag(language, script or usual.split("_")[1].lower(), region)


def best_match(wanted: str, tags: Iterable[str], any_region: bool = False) -> str | None:
    """The tag itself, or else one of its language and script. Two regions differ, unless `any_region` will do."""
    own = parse(wanted)

    def fits(tag: Tag) -> bool:
        return tag[:2] == own[:2] and (
            any_region or not own.region or tag.region in ("", own.region)
        )

    def distance(tag: str) -> tuple[bool, ...]:
        return (
            normalised(tag) != normalised(wanted),
            parse(tag).region != own.region,
            bool(parse(tag).region),
        )

    return min((tag for tag in tags if fits(parse(tag))), key=distance, default=None)


@cache
def _codes_by_name() -> dict[str, str]:
    return {name.casefold(): code for code, name in Locale("en").languages.items()}


def named_in(title: str, languages: Iterable[str] = ()) -> str | None:
    """The language that a column's title names: de-DE, German, Deutsch (in any of `languages`), "Target (de)"."""
    names = dict(_codes_by_name())
    for language in (parse(tag).language for tag in languages):
        if localedata.exists(language):
            names |= {name.casefold(): code for code, name in Locale(language).languages.items()}
    title = re.sub(r"^(source|target|src|tgt|text|translation)[ :_-]+", "", title.casefold())
    first, *bracketed = (part.strip() for part in re.split(r"[()\[\]]", title))
    refined = (
        bracketed[:1] if not first or (first in names and "-" in title) else []
    )  # but not the UK of English (UK)
    for tag in (names.get(title, ""), *refined, names.get(first, first)):
        if (
            re.fullmatch(r"[a-z]{2,3}([-_]\w{2,4}){0,2}", tag)
            and parse(tag).language in Locale("en").languages
        ):
            return tag
    return None


def english_name(tag: str) -> str:
    return Locale("en").languages.get(parse(tag).language, tag)
