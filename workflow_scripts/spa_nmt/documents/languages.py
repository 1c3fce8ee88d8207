"""The languages that a file declares, however it spells them."""

import re

from spa_nmt.common.languages import best_match, named_in

_LOCALE = re.compile(
    r"(?P<tag>[A-Za-z]{2,3}(?:[-_][A-Za-z\d]{1,8})*)(?P<charset>\.[\w-]+)?(?:@(?P<modifier>\w+))?"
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


def is_other_language(declared: str | None, language: str) -> bool:
    """Returns whether both languages are known, and differ by more than their region."""
    if not declared or not language:
        return False
    return not best_match(language, [declared], any_region=True)


def _named_in_itself(name: str) -> str | None:
    """Returns the tag for a language's own name, such as Deutsch."""
    from babel import Locale, localedata

    for code in sorted(code for code in localedata.locale_identifiers() if len(code) == 2):
        if (Locale(code).language_name or "").casefold() == name.casefold():
            return code
    return None
