"""Makes one row from the rows of a string's sentences, and moves rows onto the real texts."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import groupby
from statistics import fmean
from typing import Any, NamedTuple

import regex

from spa_nmt.review.checks import count_mismatches, run_checks
from spa_nmt.review.findings import Finding, Languages
from spa_nmt.segments.masking import BREAK, TAG
from spa_nmt.segments.segment import Segment
from spa_nmt.segments.visible import is_blank
from spa_nmt.translate.faults import DECODING_CODES
from spa_nmt.translate.rows import Row, Sentence, Word

_TOKEN_MEANS = (
    "total_uncertainty",
    "knowledge_uncertainty",
    "beam_total_uncertainty",
    "beam_knowledge_uncertainty",
)
_WORST_IS_HIGHEST = ("error_score", "ood_score", "flagged", "bleu_variance")
_WORST_IS_LOWEST = ("quality", "accepted", "beam_score", "sequence_probability")

_SPACE = r"\s\x1c-\x1f"  # all that `str.split` divides at
_SPACES_OR_WORD = regex.compile(f"[{_SPACE}]+|[^{_SPACE}]+")
_TAG_MARK = regex.compile(f"[{TAG}{BREAK}]")


class Run(NamedTuple):
    """A stretch of a translation, and the model's word behind it. Markup and spaces have none."""

    text: str
    word: Word | None = None


def runs_of(text: str, words: list[Word], shown: Callable[[str], str]) -> list[Run]:
    """Divides a masked translation into words and spaces, and finds the model's word for each.

    `shown` turns masked text into what the model saw.
    """
    parts = regex.findall(r"\s+|\S+", text)
    owners = iter(_owners([part for part in parts if not part.isspace()], words, shown))
    return [Run(part) if part.isspace() else Run(part, next(owners)) for part in parts]


def _owners(
    texts: list[str], words: list[Word], shown: Callable[[str], str]
) -> Sequence[Word | None]:
    if texts == [word.text for word in words]:
        return words
    keys = [shown(_TAG_MARK.sub("", text)).casefold() for text in texts]
    matcher = SequenceMatcher(None, keys, [word.text.casefold() for word in words], autojunk=False)
    owners: list[Word | None] = []
    for _, text_start, text_stop, word_start, word_stop in matcher.get_opcodes():
        text_count = text_stop - text_start
        word_count = word_stop - word_start
        for offset in range(text_count):  # the texts of a block share out its words evenly
            place = word_start + offset * word_count // text_count
            owners.append(words[place] if word_count else None)
    return owners


def words_of(runs: list[Run]) -> list[Word]:
    """Returns one `Word` for each space-separated word. Markup by itself counts as certain."""
    pieces = [Run(text, run.word) for run in runs for text in _SPACES_OR_WORD.findall(run.text)]
    return [
        _merged_word(list(group))
        for is_space, group in groupby(pieces, lambda piece: piece.text.isspace())
        if not is_space
    ]


def _merged_word(pieces: list[Run]) -> Word:
    text = "".join(piece.text for piece in pieces)
    owners = list({id(piece.word): piece.word for piece in pieces if piece.word}.values())
    if len(owners) == 1:
        return replace(owners[0], text=text)
    return Word(
        text,
        _combined(sum, "log_prob", owners) if owners else 0.0,
        _combined(fmean, "total_uncertainty", owners),
        _combined(fmean, "knowledge_uncertainty", owners),
        _combined(max, "error_probability", owners),
    )


def _combined(combine: Callable[..., Any], name: str, items: Sequence[Row | Word]) -> Any:
    """Combines a field's values where the items have one, and returns None if none has."""
    values = [getattr(item, name) for item in items if getattr(item, name) is not None]
    return combine(values) if values else None


def recheck(row: Row, source: Segment, translation: str, languages: Languages) -> None:
    """Moves a row from the texts that the model saw to the real ones, with their markup.

    The checks run again, and `error_score` counts the real texts' mismatches instead.
    """
    if source == Segment(row.source) and translation == row.translation:
        return
    target = replace(source, text=translation)
    findings = [finding for finding in row.findings if finding.code in DECODING_CODES]
    findings += run_checks(source, target, languages)
    # Markup alone is no translation, although the real text is then not empty.
    was_empty = [finding for finding in row.findings if finding.code == "empty"]
    row.set_faults(findings + _of_other_kinds(was_empty, findings))
    if row.error_score is not None:
        row.error_score += count_mismatches(source, target, languages)
        row.error_score -= count_mismatches(row.source, row.translation, languages)
    row.source = source.text
    row.translation = translation


def _of_other_kinds(findings: list[Finding], known: list[Finding]) -> list[Finding]:
    known_codes = {finding.code for finding in known}
    return [finding for finding in findings if finding.code not in known_codes]


def joined(source: str, runs: list[Run], rows: list[Row]) -> Row:
    """Returns the row of a whole string. Its sums and means are its sentences', as are its worsts.

    With no rows there was nothing to translate, and the source is copied unless it is blank.
    """
    if not rows:
        runs = [Run("" if is_blank(source) else source)]
    whole = Row.of(source, "".join(run.text for run in runs), words=words_of(runs))
    if not rows:
        return whole
    whole.tokens = [token for row in rows for token in row.tokens]
    whole.log_prob = _combined(sum, "log_prob", rows)
    for name in _TOKEN_MEANS:
        setattr(whole, name, _mean_over_tokens(name, rows))
    for name in _WORST_IS_HIGHEST:
        setattr(whole, name, _combined(max, name, rows))
    for name in _WORST_IS_LOWEST:
        setattr(whole, name, _combined(min, name, rows))
    if any(row.has_unscored_words for row in rows):  # the other sentences cannot speak for it
        whole.log_prob = whole.error_score = None
    whole.measures = max(rows, key=lambda row: row.verdict.doubt).measures
    flagged_rows = [row for row in rows if row.flagged]
    if flagged_rows:
        whole.ranked_words = max(flagged_rows, key=lambda row: row.ood_score or 0.0).ranked_words
    whole.sentences = [Sentence.of(row) for row in rows]
    whole.set_faults([finding for row in rows for finding in row.findings])
    return whole


def _mean_over_tokens(name: str, rows: list[Row]) -> float | None:
    values = [getattr(row, name) for row in rows]
    if None in values:
        return None
    if len(rows) == 1:
        return values[0]
    lengths = [len(row.tokens) + 1 for row in rows]  # with the end token
    return sum(value * length for value, length in zip(values, lengths, strict=True)) / sum(lengths)


def check_whole(row: Row, source: Segment, languages: Languages) -> None:
    """Checks a joined row as one text, which gives its findings their places in that text.

    What only a sentence by itself shows, such as its being left empty, stays without a place.
    """
    of_sentences = row.findings
    of_whole = run_checks(source, replace(source, text=row.translation), languages)
    unplaced = [replace(finding, span=None) for finding in _of_other_kinds(of_sentences, of_whole)]
    row.set_faults(of_whole + list(dict.fromkeys(unplaced)))
