"""The language under which Rails and others nest a whole file, as in `de: {save: Speichern}`."""

from dataclasses import replace
from itertools import product

from spa_nmt.common.languages import code_of, tag_in
from spa_nmt.documents.formats.key_values.entries import Catalogue
from spa_nmt.documents.languages import locale_in


def without_language_roots(base: Catalogue, translated: Catalogue) -> tuple[Catalogue, Catalogue]:
    """Takes a root for a file's language where more keys then agree.

    So `sms` stays a key if both files have it, though it is Skolt Sami's code too.
    """

    def shared_count(pair: tuple[Catalogue, Catalogue]) -> int:
        first, second = ({entry.key for entry in side.entries} for side in pair)
        return len(first & second)

    readings = list(product(_readings(base), _readings(translated)))
    if root_language(base) != root_language(translated):
        readings.reverse()  # of equals, the first wins
    return max(readings, key=shared_count)


def root_language(catalogue: Catalogue) -> str | None:
    """Returns the language that the one key above all others would name."""
    roots = {entry.path[0] if len(entry.path) > 1 else "" for entry in catalogue.entries}
    if not catalogue.may_nest or len(roots) != 1:
        return None
    root = roots.pop()
    tag = locale_in(root) or tag_in(root)
    return code_of(tag) if tag else None


def _readings(catalogue: Catalogue) -> list[Catalogue]:
    language = root_language(catalogue)
    if not language:
        return [catalogue]
    entries = [replace(entry, path=entry.path[1:]) for entry in catalogue.entries]
    return [catalogue, replace(catalogue, entries=entries, language=language, may_nest=False)]
