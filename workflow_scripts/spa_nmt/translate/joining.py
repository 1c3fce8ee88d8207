"""One row from the rows of a segment's sentences."""

from collections.abc import Callable
from difflib import SequenceMatcher
from itertools import groupby
from statistics import fmean
from typing import Any

import regex

from spa_nmt.review.checks.mistakes import defects, mismatches
from spa_nmt.segments.masking import BREAK, TAG
from spa_nmt.text.visible import cleaned
from spa_nmt.translate.rows import Row, Sentence, Word

Run = tuple[str, Word | None]  # some of a translation, and the model's word behind it
_MEANS = (
    "total_uncertainty",
    "knowledge_uncertainty",
    "beam_total_uncertainty",
    "beam_knowledge_uncertainty",
)
_WORST: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("error_score", "ood_score", "flagged", "bleu_variance"), max),
    **dict.fromkeys(("quality", "accepted", "beam_score", "sequence_probability"), min),
}


def runs_of(text: str, words: list[Word], shown: Callable[[str], str]) -> list[Run]:
    """Each word of a masked translation, with the model's word that it came from."""
    parts = regex.findall(r"\s+|\S+", text)
    own, owners = [part for part in parts if not part.isspace()], list[Word | None](words)
    if own != [word.text for word in words]:
        keys = [shown(regex.sub(f"[{TAG}{BREAK}]", "", part)).casefold() for part in own]
        edits = SequenceMatcher(
            None, keys, [word.text.casefold() for word in words], autojunk=False
        ).get_opcodes()
        owners = [
            words[j + (k - i) * (j2 - j) // (i2 - i)] if j < j2 else None
            for _, i, i2, j, j2 in edits
            for k in range(i, i2)
        ]
    left = iter(owners)
    return [(part, None if part.isspace() else next(left)) for part in parts]


def _combined(how: Callable[..., Any], name: str, items: list[Any]) -> Any:
    values = [value for item in items if (value := getattr(item, name)) is not None]
    return how(values) if values else None


def words_of(runs: list[Run]) -> list[Word]:
    """One for each space-separated word. Markup by itself is certain."""
    pieces = [
        (piece, word)
        for text, word in runs
        for piece in regex.findall(r"[\s\x1c-\x1f]+|[^\s\x1c-\x1f]+", text)
    ]
    words = []
    for _, group in (
        own for own in groupby(pieces, lambda piece: piece[0].isspace()) if not own[0]
    ):
        texts, found = zip(*group, strict=True)
        owners = list({id(word): word for word in found if word}.values())
        if len(owners) == 1:
            words.append(Word(**{**vars(owners[0]), "text": "".join(texts)}))
            continue
        means = (_combined(fmean, name, owners) for name in _MEANS[:2])
        log_prob, error = (
            sum(word.log_prob for word in owners),
            _combined(max, "error_probability", owners),
        )
        words.append(Word("".join(texts), float(log_prob), next(means), next(means), error))
    return words


def recheck(
    row: Row, source: str, translation: str, languages: tuple[str, str], guessed: list[str]
) -> None:
    """Moves a row from the texts that the model saw to the real ones. A fault or a guess adds 1 to its error."""
    if (source, translation) != (row.source, row.translation):
        empty = defects(row.source, row.translation)
        before, faults = (
            mismatches(row.source, row.translation, languages),
            mismatches(source, translation, languages),
        )
        row.warnings = [own for own in row.warnings if own not in before + empty] + faults + empty
        row.error_score = (
            None if row.error_score is None else row.error_score + len(faults) - len(before)
        )
    if guessed:
        row.warnings = [*row.warnings, f"a position was guessed: {', '.join(guessed)}"]
        row.error_score = None if row.error_score is None else row.error_score + 1
    row.source, row.translation = source, translation


def joined(source: str, runs: list[Run], rows: list[Row]) -> Row:
    """With no rows, there was nothing to translate, and the source is copied unless it is blank."""
    if not rows:
        runs = [(source if cleaned(source) else "", None)]
    row = Row(0, source, "".join(text for text, _ in runs), words=words_of(runs))
    row.tokens, row.log_prob = (
        [token for own in rows for token in own.tokens],
        _combined(sum, "log_prob", rows),
    )
    for name in _MEANS:
        if rows and all(getattr(own, name) is not None for own in rows):
            total = sum(getattr(own, name) * (len(own.tokens) + 1) for own in rows) / (
                len(row.tokens) + len(rows)
            )
            setattr(row, name, total if rows[1:] else getattr(rows[0], name))
    for name, worst in _WORST.items():
        setattr(row, name, _combined(worst, name, rows))
    row.measures = max(rows, key=lambda own: own.doubt).measures if rows else {}
    row.warnings = list(dict.fromkeys(warning for own in rows for warning in own.warnings))
    row.sentences = list(map(Sentence.of, rows))
    return row
