"""Takes a translation out of the chatter that a language model has put around it."""

import re

from spa_nmt.review.checks import run_checks
from spa_nmt.review.checks.chatbot import has_afterword, without_closing_note
from spa_nmt.review.findings import Languages
from spa_nmt.segments.segment import Segment

_CLOSING_QUOTATION = re.compile('["“][^"“”]+["”][.]?$')  # as in: This translates to "A dog."


def trimmed(source: str, text: str, languages: Languages, is_cut_off: bool) -> str | None:
    """Returns the text without its preamble, closing note, later lines and quotation marks.

    It returns None if there is nothing to take away, or no whole translation to keep.
    """

    def has(code: str, translation: str) -> bool:
        findings = run_checks(Segment(source), Segment(translation), languages)
        return any(finding.code == code for finding in findings)

    if has("chatbot_refusal", text):
        return None
    rest = without_closing_note(source, text)
    is_cut_off = is_cut_off and rest == text  # what stands before a note is whole
    preamble, colon, after_colon = rest.replace("：", ":", 1).partition(":")
    # The checks know a preamble only before some text, for which "x" stands.
    opening = f"{preamble}: x"
    if colon and has("chatbot_remark", opening) and not has_afterword(source, opening):
        rest = rest[-len(after_colon) :] if after_colon else ""
    lines = rest.strip().splitlines()
    has_added_lines = len(lines) > 1 and len(source.splitlines()) <= 1
    if is_cut_off and not has_added_lines:
        return None
    kept = (lines[0] if has_added_lines else rest).strip()
    closing_quotation = _CLOSING_QUOTATION.search(kept)
    if closing_quotation and has("chatbot_remark", kept[: closing_quotation.start()]):
        kept = closing_quotation[0]
    if has("quotes_added", kept):
        kept = kept[1:-2] + kept[-1] if kept[-1] in ".。" else kept[1:-1]
    return kept if kept and kept != text else None
