"""Languages as people, programs and models write them: German, pt-BR, iw, deu_Latn, en_XX.

Whatever comes from outside goes through `resolve`. The tags that it gives are compared by `parse`.
"""

import difflib
import re
import unicodedata
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import NamedTuple

from babel import Locale, localedata
from babel.core import get_global

from spa_nmt.common.errors import SpaError

_TAG = re.compile(r"[a-z]{2,3}(-[a-z0-9]{1,8})*")
_POSIX_LOCALE = re.compile(
    r"(?P<tag>[a-z0-9-]+)(\.(utf|iso|euc|cp|koi|gb|big|sjis|windows)[\w-]*)?(@(?P<modifier>\w+))?"
)
_ANDROID_REGION = re.compile(r"-r([a-z]{2}|\d{3})$")
_ROLE_OF_COLUMN = re.compile(r"^(source|target|src|tgt|text|translation)[ :_-]+")
_NAME_AND_DETAILS = re.compile(r"(?P<name>[^(\[,]*)[(\[,](?P<details>[^)\]]*)[)\]]?")
_NO_REGION = "xx"  # as in mBART's en_XX
_NO_LANGUAGE = "und"
_SCRIPTS_BY_MODIFIER = {"latin": "latn", "latn": "latn", "cyrillic": "cyrl", "cyrl": "cyrl"}
# CLDR takes Serbo-Croatian for Serbian, but models mean Bosnian and Croatian by it too.
_OWN_ALIASES = {"no": "nb", "sh": "sh", "hbs": "sh"}
# Android and Java still write these.
_WITHDRAWN_CODES = {"iw": "he", "in": "id", "ji": "yi", "jw": "jv", "mo": "ro"}
_IRREGULAR_TAGS = {
    "en-uk": "en-gb",
    "zh-yue": "yue",
    "zh-chs": "zh-hans",  # .NET's
    "zh-cht": "zh-hant",
    "pb": "pt-br",  # LibreTranslate's
    "zt": "zh-hant",
}
# Names in everyday use that CLDR has dropped, or never had.
_OTHER_NAMES = {
    "bahasa indonesia": "id",
    "bahasa melayu": "ms",
    "bengali": "bn",
    "farsi": "fa",
    "mandarin": "zh",
    "mandarin chinese": "zh",
    "oriya": "or",
    "sinhalese": "si",
    "slovene": "sl",
}


class Tag(NamedTuple):
    """The parts of a language tag, in lower case."""

    language: str
    script: str  # as written, or else the likely one; empty for a language that CLDR does not know
    region: str  # as written


def normalised(tag: str) -> str:
    """Returns a tag in lower case, with hyphens."""
    return tag.strip().lower().replace("_", "-")


def code_of(tag: str) -> str:
    """Returns a tag as BCP 47 spells it: pt-BR, zh-Hans, es-419."""
    language, *subtags = normalised(tag).split("-")
    spelt = [language]
    for subtag in subtags:
        if len(subtag) == 2:
            spelt.append(subtag.upper())
        elif len(subtag) == 4:
            spelt.append(subtag.title())
        else:
            spelt.append(subtag)
    return "-".join(spelt)


def resolve(text: str, own_codes: Iterable[str] = ()) -> str:
    """Returns the tag, in lower case, of a language however it is written, or refuses it.

    It takes a tag in any case, a locale such as de_DE.UTF-8, a withdrawn code, and a name in
    English or in the language itself. A model's `own_codes` stand as they are, even made-up ones.
    """
    if normalised(text) in map(normalised, own_codes):
        return normalised(text)
    tag = find(text)
    if tag is None:
        close = difflib.get_close_matches(_folded(text), _tags_by_name("en"), n=1, cutoff=0.8)
        guess = f" Did you mean {close[0].title()}?" if close else ""
        raise SpaError(
            f"{text[:60]!r} is not a known language.{guess} "
            "Give a code such as de or pt-BR, or a name such as German."
        )
    return tag


def find(text: str) -> str | None:
    """Returns what `resolve` does, or None for a text that may well name no language."""
    return tag_in(text) or _tag_of_name(text)


def tag_in(text: str) -> str | None:
    """Returns the tag that a code or a locale stands for. A name is neither."""
    spelling = normalised(text).removeprefix("b+").replace("+", "-")  # Android's b+sr+Latn
    locale = _POSIX_LOCALE.fullmatch(spelling)
    if not locale or not _TAG.fullmatch(locale["tag"]):
        return None
    tag = _ANDROID_REGION.sub(r"-\1", _IRREGULAR_TAGS.get(locale["tag"], locale["tag"]))
    language, *subtags = tag.split("-")
    if not _is_language(language) or not _are_subtags(subtags):
        return None
    script = _SCRIPTS_BY_MODIFIER.get(locale["modifier"])
    return "-".join(filter(None, [_WITHDRAWN_CODES.get(language, language), script, *subtags]))


def is_code(text: str) -> bool:
    """Returns whether a text has a tag's shape, as the codes that a model makes up have too."""
    return bool(_TAG.fullmatch(normalised(text)))


def _is_language(code: str) -> bool:
    registers = (
        Locale("en").languages,
        get_global("likely_subtags"),
        get_global("language_aliases"),
    )
    return code != _NO_LANGUAGE and any(code in register for register in registers)


def _are_subtags(subtags: list[str]) -> bool:
    """Returns whether each is a script, a region or a variant such as `informal`."""
    for subtag in subtags:
        if len(subtag) == 1:  # an extension follows, as in en-x-pirate
            return subtag != subtags[-1]
        is_variant = len(subtag) > 4
        if not (is_variant or _is_region(subtag) or subtag in (_NO_REGION, *_scripts())):
            return False
    return True


@cache
def _scripts() -> frozenset[str]:
    return frozenset(str(script).lower() for script in Locale("en").scripts)


def _tag_of_name(text: str) -> str | None:
    """Returns the tag for "German", "Deutsch", "Swiss French" or "Chinese (Traditional)"."""
    name = _folded(text)
    if not name:
        return None
    whole = _tags_by_name("en").get(name) or _OTHER_NAMES.get(name) or _tags_by_own_name().get(name)
    parts = _NAME_AND_DETAILS.fullmatch(name)
    if whole or not parts:
        return whole
    language = _tag_of_name(parts["name"])
    if not language:
        return None
    stated = tag_in(parts["details"])
    if stated and parse(stated).language == parse(language).language:  # "German (de-AT)"
        return stated
    subtags = [_subtags_by_name().get(detail.strip()) for detail in parts["details"].split(",")]
    return "-".join([language, *filter(None, subtags)]) if all(subtags) else None


def _folded(name: str) -> str:
    """Returns a name without the case, the spacing and the Latin accents that typists vary."""
    letters = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name.casefold()))
    return " ".join(letters.split())


@cache
def _tags_by_name(language: str) -> dict[str, str]:
    """Returns the tag of each language, by the name that it has in one language."""
    names = Locale(language).languages
    return {_folded(name): normalised(code) for code, name in names.items() if code != _NO_LANGUAGE}


@cache
def _tags_by_own_name() -> dict[str, str]:
    codes = sorted(code for code in localedata.locale_identifiers() if len(code) == 2)
    return {_folded(Locale(code).language_name or code): code for code in codes}


@cache
def _subtags_by_name() -> dict[str, str]:
    """Returns the scripts and regions by their English names, and by their own codes."""
    english = Locale("en")
    subtags = {"uk": "gb", "usa": "us"}
    for code, name in [*english.territories.items(), *english.scripts.items()]:
        subtags[_folded(name)] = subtags[code.lower()] = code.lower()
    return subtags


@lru_cache(maxsize=4096)
def parse(tag: str) -> Tag:
    """Returns a tag's parts, with the language's shortest code: `deu_Latn` has `de`."""
    language, *subtags = normalised(tag).split("-")
    aliases = {**get_global("language_aliases"), **_OWN_ALIASES}
    language, *implied = normalised(aliases.get(language, language)).split("-")  # prs is fa-AF
    subtags += implied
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


def named_in(title: str, languages: Iterable[str] = ()) -> str | None:
    """Returns the tag of the language that a column's title names, or None.

    The title may be "de-DE", "German", "Target (de)", or "Allemand" if `languages` has French.
    """
    title = _ROLE_OF_COLUMN.sub("", _folded(title))
    candidates = [title]
    parts = _NAME_AND_DETAILS.fullmatch(title)
    if parts and "," not in title:  # "(de)" or "German (draft)"
        candidates.append(parts["name"].strip() or parts["details"])
    known = [parse(tag).language for tag in languages if localedata.exists(parse(tag).language)]
    for candidate in candidates:
        tags = [find(candidate), *(_tags_by_name(language).get(candidate) for language in known)]
        tag = next(filter(_is_likely_title, filter(None, tags)), None)
        if tag:
            return tag
    return None


def _is_likely_title(tag: str) -> bool:
    """`key` and `de-comment` are well-formed tags, but no titles of a language's column."""
    has_variant = any(len(subtag) > 4 for subtag in tag.split("-"))
    return parse(tag).language in Locale("en").languages and not has_variant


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
