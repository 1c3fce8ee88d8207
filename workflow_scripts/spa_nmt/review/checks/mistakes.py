"""Signs that a translation is wrong."""

import re
from functools import lru_cache
from itertools import count, groupby

from spa_nmt.review.checks.numbers import unmatched
from spa_nmt.review.findings import UNKNOWN_LANGUAGES, Languages

MOST_CHARACTERS = 20_000  # of a text that are compared; far more than a model reads
_ADDRESS = re.compile(
    r"(?:https?://|ftp://|www\.)[!#-;=?-~]*[A-Za-z0-9/]|(?<![\w.+-])[A-Za-z0-9_.+-]+@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+"
)
_PRINTF = re.compile(
    r"%%|%(?:(\(\w+\))|(\d+)\$)?([-+#0]?\d*(?:\.\d+)?(?:hh?|ll?|z)?(?:[sdifuxXcr]\b|@))"
)
_MARKUP = re.compile(r"\$?\{\{?\w*\}?\}|</?[A-Za-z]\w*/?>")


def _placeholders(text: str) -> list[tuple[str, str]]:
    """Each with what fills it: an argument's name or place."""
    places = count(1)
    printf = [
        (found[1] or found[2] or str(next(places)), found[3])
        for found in _PRINTF.finditer(text)
        if found[3]
    ]
    return sorted([*printf, *(("", found) for found in _MARKUP.findall(text))])


def mismatches(
    source: str, translation: str, languages: Languages = UNKNOWN_LANGUAGES
) -> list[str]:
    """What should have carried over unchanged and did not, and a copy."""
    return list(_mismatches(source, translation, languages))


@lru_cache(maxsize=1)  # a row asks for its warnings, and again for its score
def _mismatches(source: str, translation: str, languages: Languages) -> list[str]:
    texts, found = (source[:MOST_CHARACTERS], translation[:MOST_CHARACTERS]), {}
    left, right = (_MARKUP.sub(" ", _PRINTF.sub(" ", _ADDRESS.sub(" ", text))) for text in texts)
    if any(numbers := unmatched((left, right), languages)):
        found["numbers differ"] = numbers
    addresses = [sorted(_ADDRESS.findall(text)) for text in texts]
    if addresses[0] != addresses[1]:
        found["addresses differ"] = addresses
    first, second = map(_placeholders, bare := [_ADDRESS.sub(" ", text) for text in texts])
    if first != second:
        swapped = sorted(kind for _, kind in first) == sorted(kind for _, kind in second) and all(
            at[:1] != "(" for at, _ in first
        )
        written = [
            [one[0] for kind in (_PRINTF, _MARKUP) for one in kind.finditer(text)] for text in bare
        ]
        found["placeholders swap places" if swapped else "placeholders differ"] = written
    told = [f"{kind}: {both[0]} in the source, {both[1]} here" for kind, both in found.items()]
    copied = len(source.split()) > 2 and source.casefold().split() == translation.casefold().split()
    return told + ["the translation is a copy of the source"] * copied


def _repeated(text: str) -> list[str]:
    return [
        word for word, run in groupby(re.findall(r"\w+", text.casefold())) if len(list(run)) > 2
    ]


def defects(source: str, translation: str) -> list[str]:
    """Faults of the translation by itself."""
    if source.strip() and not translation.strip():
        return ["the translation is empty"]
    repeated = [] if _repeated(source) else _repeated(translation)
    return [f"a word is said three times or more: {repeated[0]}"] if repeated else []
