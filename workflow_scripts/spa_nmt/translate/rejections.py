"""Tells the rows that a model gave no translation for, and refuses a run that has no others."""

from collections.abc import Iterable, Iterator

from spa_nmt.backends.interface import RemoteError
from spa_nmt.review.budget import Reviewed
from spa_nmt.translate.rows import Row


def rejection_of(row: Reviewed) -> str | None:
    """Returns why a row, or one of its sentences, got no translation, or None if all did."""
    messages = (finding.message for finding in row.findings if finding.code == "not_translated")
    return next(messages, None)


def unless_all_rejected(rows: Iterable[Row]) -> Iterator[Row]:
    """Passes the rows on, and then raises RemoteError if not one of them was translated."""
    first_rejection = None
    has_translation = False
    for row in rows:
        first_rejection = first_rejection or rejection_of(row)
        was_translated = any(sentence.translation.strip() for sentence in row.sentences)
        has_translation = has_translation or (was_translated and not rejection_of(row))
        yield row
    if first_rejection and not has_translation:
        raise RemoteError(f"Nothing was translated: {first_rejection}.")
