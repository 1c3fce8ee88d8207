"""The one warning that a row gets for its markup, and what `error_score` counts it as.

Programs match on these warnings, and stored calibrations were fitted to these penalties. So a fault
in the commonest markup is "placeholders differ" and any other is "markup differs", whatever the
codes of its findings.
"""

import regex

from spa_nmt.review.checks import addresses
from spa_nmt.review.checks.changes import Change
from spa_nmt.review.checks.pair import Pair, Side

COMMON_MARKUP = "placeholders"
OTHER_MARKUP = "markup"

# These only sort the items that the grammar has found.
_COMMON_PRINTF = regex.compile(
    r"%%|%(?:\(\w+\)|\d+\$)?[-+#0]?\d*(?:\.\d+)?(?:hh?|ll?|z)?[sdifuxXcr@]"
)
_NAME_IN_BRACES = r"\$?\{\{?\w*\}?\}"
_TAG_WITHOUT_ATTRIBUTES = r"</?[A-Za-z]\w*/?>"
_COMMON_BRACKETS = regex.compile(f"{_NAME_IN_BRACES}|{_TAG_WITHOUT_ATTRIBUTES}")


def _is_common(text: str) -> bool:
    return bool(_COMMON_PRINTF.fullmatch(text) or _COMMON_BRACKETS.search(text))


def _common_markup(side: Side) -> list[str]:
    texts = [piece.text for piece in side.markup if piece.syntax != "address"]
    patterns = _COMMON_PRINTF, _COMMON_BRACKETS
    return [item for pattern in patterns for text in texts for item in pattern.findall(text)]


def warning_and_penalty(pair: Pair, changes: list[Change]) -> tuple[str, str | None]:
    """Returns what all the findings of these changes share."""
    lost = sorted(change.lost.text for change in changes if change.lost)
    added = sorted(change.added.text for change in changes if change.added)
    in_source = _common_markup(pair.source)
    in_translation = _common_markup(pair.translation)
    lists = f"{in_source} in the source, {in_translation} here"
    if any(change.code == "placeholder_order" for change in changes):
        verb = "swap places" if len(changes) == 1 else "differ"
        return f"placeholders {verb}: {lists}", COMMON_MARKUP
    if in_source != in_translation and any(map(_is_common, lost + added)):
        return f"placeholders differ: {lists}", COMMON_MARKUP
    changed_address = next(addresses.check(pair), None)
    if changed_address:  # which also changes the tag that holds it
        return changed_address.warning or changed_address.message, changed_address.penalty
    return f"markup differs: {lost} in the source, {added} here", OTHER_MARKUP
