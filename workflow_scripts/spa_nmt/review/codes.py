"""The codes that a review can give, so that a misspelt one in a setting is refused."""

from collections.abc import Iterable

from spa_nmt.common.errors import SpaError, nearest


def _changes(*nouns: str) -> list[str]:
    return [f"{noun}_{change}" for noun in nouns for change in ("missing", "added", "changed")]


SEVERITIES = ("error", "doubt")
JUDGE_CODES = frozenset({"judge_critical", "judge_doubts", "judge_major", "judge_minor"})
# Only the encoder, a model or a judge gives these, so a string that was not judged may hide one.
MEANING_CODES = JUDGE_CODES.union(
    {"meaning_differs", "model_doubts", "words_added", "words_changed", "words_left_out"}
)
# A copy is in the wrong language or script as a matter of course.
COPY_CODES = ("untranslated", "wrong_language", "wrong_script")
CODES = MEANING_CODES | {
    *_changes("address", "emoji", "number", "placeholder", "protected_text", "tag"),
    "accelerator_missing",
    "already_marked",
    "apostrophe_unescaped",
    "broken_characters",
    "case_missing",
    "chatbot_answer",
    "chatbot_refusal",
    "chatbot_remark",
    "empty",
    "keyword_changed",
    "line_break_changed",
    "missing",
    "nonsense",
    "partly_translated",
    "placeholder_invalid",
    "placeholder_order",
    "plural_form_missing",
    "quotes_added",
    "quotes_missing",
    "repeated_word",
    "runaway",
    "syntax_added",
    "syntax_invalid",
    "tab_missing",
    "tag_order",
    "term_forbidden",
    "term_missing",
    "term_translated",
    "too_long",
    "untranslated",
    "wrong_language",
    "wrong_script",
    "wrong_source_language",
}


def check_codes(names: Iterable[str], others: Iterable[str] = ()) -> None:
    """Refuses a name that is neither a code nor one of the `others`."""
    known = CODES.union(others)
    for name in names:
        if name not in known:
            raise SpaError(f"No finding has the code {name!r}.", nearest(name, known))
