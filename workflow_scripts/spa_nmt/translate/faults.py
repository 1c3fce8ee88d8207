"""The findings that only the translator can make, because they arise as the model runs."""

from spa_nmt.backends.interface import NO_TRANSLATION
from spa_nmt.review.findings import Finding, quoted

# These lie in the source, so no other translation can mend them.
SOURCE_CODES = frozenset(
    {"source_truncated", "source_not_utf8", "unknown_source_tokens", "unusual_source"}
)
UNFINISHED_CODES = frozenset({"translation_truncated", "not_translated"})
# These come from decoding, and hold whatever markup is put back into the text afterwards.
DECODING_CODES = SOURCE_CODES | {
    "translation_truncated",
    "not_translated",
    "unspellable_text",
    "decoding_warning",
    "line_break_added",
}

LOW_QUALITY = Finding("low_quality", "the quality is too low to be accepted")
REPAIR_UNCONFIRMED = Finding(
    "repair_unconfirmed",
    "this replaces a translation that had a fault, and nothing shows that it is right",
)
LINE_BREAK_ADDED = Finding(
    "line_break_added", "the model went on in a new line, which was joined to the first"
)
SOURCE_NOT_UTF8 = Finding(
    "source_not_utf8", "the source has characters that were damaged before it was read"
)
SOURCE_TRUNCATED = Finding(
    "source_truncated",
    "a sentence of the source is too long for the model, which did not read its end",
)
UNKNOWN_SOURCE_TOKENS = Finding(
    "unknown_source_tokens", "the model cannot read some characters of the source"
)
SCORING_TRUNCATED = Finding(
    "translation_truncated",
    "the translation is too long for the model, which did not score its end",
)
UNSPELLABLE_TEXT = Finding(
    "unspellable_text",
    "letters are missing from the translation, because the model cannot spell them",
)


def search_fault(warning: str) -> Finding:
    """Reports a backend's warning: the model gave no translation, or only its start."""
    if warning.startswith(NO_TRANSLATION):
        return Finding("not_translated", warning)
    return Finding("translation_truncated", warning)


def stored_warning(warning: str) -> Finding:
    """Reports a warning of a record that was read from disk, where only its text is kept."""
    return Finding("decoding_warning", warning)


def position_guessed(markup: list[str]) -> Finding:
    """Reports placeholders, tags or an accelerator that were put in without knowing where."""
    listed = ", ".join(markup)
    return Finding("position_guessed", f"check the place of {listed}, which is a guess")


def syntax_added(signs: list[str]) -> Finding:
    """Reports signs that the model wrote, that the string's format reads and we cannot escape."""
    listed = " ".join(signs)
    message = f"the model wrote {listed}, which a program may take for markup"
    return Finding("syntax_added", message, severity="error")


def unusual_source(unfamiliar_words: list[str]) -> Finding:
    message = "the source is unlike the text that the model was trained on"
    if unfamiliar_words:
        message += f", most of all {', '.join(map(quoted, unfamiliar_words))}"
    return Finding("unusual_source", message)
