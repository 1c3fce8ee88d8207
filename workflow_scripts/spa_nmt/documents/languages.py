"""The languages that a file declares, however it spells them."""

import re
from pathlib import PurePath

from babel import Locale, localedata

from spa_nmt.common.languages import best_match, named_in

_LOCALE = re.compile(
    r"(?P<tag>[A-Za-z]{2,3}(?:[-_][A-Za-z\d]{1,8})*)(?P<charset>\.[\w-]+)?(?:@(?P<modifier>\w+))?"
)
_LOCALE_AT_END = re.compile(
    r"(?:^|[._+-])(?P<language>[a-z]{2,3})(?:[_+-](?P<script>[A-Z][a-z]{3}))?"
    r"(?:[_+-]r?(?P<region>[A-Z]{2}|\d{3}))?$"
)
_SCRIPTS_BY_MODIFIER = {"latin": "Latn", "latn": "Latn", "cyrillic": "Cyrl", "cyrl": "Cyrl"}
_UNDECIDED = ("ll", "ll_cc", "und")  # as templates leave it


def declared_language(written: str | None) -> str | None:
    """Returns the tag for `de_DE.UTF-8`, `sr@latin`, `German` and the like, if it names one."""
    written = (written or "").strip()
    if not written or written.lower() in _UNDECIDED:
        return None
    locale = _LOCALE.fullmatch(written)
    if not locale:
        return named_in(written) or _named_in_itself(written)
    script = _SCRIPTS_BY_MODIFIER.get((locale["modifier"] or "").lower())
    return f"{locale['tag']}-{script}" if script else locale["tag"]


def is_locale(word: str) -> bool:
    """Returns whether a whole word is a language's code, such as de or pt-BR, unlike `app`."""
    locale = _LOCALE_AT_END.fullmatch(word)
    return locale is not None and localedata.exists(locale["language"])


def language_in_path(name: str | PurePath) -> str | None:
    """Returns the language in a name such as de.json, app_pt_BR.arb or values-ja/strings.xml."""
    path = PurePath(name)
    for part in (path.stem, path.parent.name.removesuffix(".lproj")):
        locale = _LOCALE_AT_END.search(part)
        if locale and localedata.exists(locale["language"]):
            return "-".join(filter(None, locale.groups()))
    return None


def is_other_language(declared: str | None, language: str) -> bool:
    """Returns whether both languages are known, and differ by more than their region."""
    if not declared or not language:
        return False
    return not best_match(language, [declared], any_region=True)


def _named_in_itself(name: str) -> str | None:
    """Returns the tag for a language's own name, such as Deutsch."""
    for code in sorted(code for code in localedata.locale_identifiers() if len(code) == 2):
        if (Locale(code).language_name or "").casefold() == name.casefold():
            return code
    return None
