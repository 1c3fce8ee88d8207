"""Writes rows as text, JSON, a table, HTML or a terminal's colours."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from spa_nmt.common.errors import SpaError
from spa_nmt.common.pages import render
from spa_nmt.common.screens import Rendered, screen_line, without_commands
from spa_nmt.evaluation.shifts_challenge import confidences
from spa_nmt.review.serialising import (
    DATA_SUFFIXES,
    Table,
    Writer,
    data_writers,
    findings_cell,
    json_lines,
    on_one_line,
)
from spa_nmt.translate.ranking import worst_first
from spa_nmt.translate.rows import Row, Word, as_hypothesis
from spa_nmt.uncertainty.sequences import measures_of

# Programs read columns by their place, so none ever moves. Those of plug-ins follow TSV_COLUMNS,
# and a new one goes to the end of _COLUMNS_AFTER_PLUGINS.
TSV_COLUMNS = """
    line source translation tokens log_prob total_uncertainty knowledge_uncertainty
    beam_total_uncertainty beam_knowledge_uncertainty ood_score flagged error_score beam_score
    sequence_probability bleu_variance warnings rank worst_rank quality accepted sentences
    needs_review review_reasons id
""".split()
_COLUMNS_AFTER_PLUGINS = "risk findings repaired repaired_from unjudged unfamiliar_words".split()

_VERY_DOUBTFUL = math.log(0.15)  # a word's ln p
_DOUBTFUL = math.log(0.4)
_BOLD_UNDERLINED_RED = "\x1b[1;4;31m"
_UNDERLINED_YELLOW = "\x1b[4;33m"
_NO_COLOUR = "\x1b[0m"


def _hypotheses(row: Row) -> list[dict[str, Any]]:
    return row.nbest or [as_hypothesis(row)]


def _text(rows: Iterable[Row]) -> Iterator[str]:
    for row in rows:
        for hypothesis in _hypotheses(row):
            yield on_one_line(hypothesis["translation"]) + "\n"


def _table(rows: Iterable[Row]) -> Table:
    """Yields a line for each row, and a shorter one for each of its further hypotheses."""
    plugin_columns = [f"measures.{name}" for name in measures_of("plugin")]
    columns = [*TSV_COLUMNS, *plugin_columns, *_COLUMNS_AFTER_PLUGINS]
    yield columns
    for row in rows:
        shared = {"line": row.line, "source": row.source, "worst_rank": row.worst_rank}
        lines = [_cells(row), *(shared | hypothesis for hypothesis in row.nbest[1:])]
        for rank, cells in enumerate(lines, 1):
            cells |= {"tokens": " ".join(cells["tokens"]), "rank": rank}
            yield [cells.get(column) for column in columns]


def _cells(row: Row) -> dict[str, Any]:
    return {
        **row.to_dict(),
        **{f"measures.{name}": value for name, value in row.measures.items()},
        "warnings": "; ".join(row.warnings),
        "review_reasons": "; ".join(row.review_reasons),
        "findings": findings_cell(row.findings),
        "unfamiliar_words": " ".join(row.unfamiliar_words),
        "sentences": len(row.sentences),
    }


def terminal(rows: Iterable[Row], colour: bool = False) -> Iterator[str]:
    """Writes each translation for a person, and under it its doubtful words and its findings."""
    for row in rows:
        words = [_coloured(word) if colour else screen_line(word.text) for word in row.words]
        notes = [f"  {screen_line(note)}\n" for note in _notes(row)]
        yield Rendered(without_commands(" ".join(words)) + "\n" + "".join(notes))


def _coloured(word: Word) -> str:
    text = screen_line(word.text)
    if word.log_prob is None:
        return text
    if word.log_prob < _VERY_DOUBTFUL:
        return f"{_BOLD_UNDERLINED_RED}{text}{_NO_COLOUR}"
    if word.log_prob < _DOUBTFUL:
        return f"{_UNDERLINED_YELLOW}{text}{_NO_COLOUR}"
    return text


def _notes(row: Row) -> Iterator[str]:
    if row.repaired:
        yield f'repaired: the model\'s first choice was "{row.repaired_from}"'
    doubtful = [
        f"{word.text} ({math.exp(word.log_prob):.0%})"
        for word in row.words
        if word.log_prob is not None and word.log_prob < _DOUBTFUL
    ]
    if doubtful:
        yield f"doubtful: {', '.join(doubtful)}"
    if row.flagged:
        yield "flagged: unlike the training text"
    if unfamiliar_words := row.unfamiliar_words:
        yield f"least familiar: {', '.join(unfamiliar_words)}"
    messages = (finding.message for finding in row.findings if finding.code != "unusual_source")
    yield from dict.fromkeys(messages)
    if row.unjudged:
        yield f"not judged, since {row.unjudged}"


def _html(rows: Iterable[Row]) -> Iterator[str]:
    return ranked_page(worst_first(rows))


def ranked_page(rows: Iterable[Row], measure: str | None = None) -> Iterator[str]:
    """Writes the page for rows that are in order already: of their verdicts, or of this measure."""
    others = iter(rows)
    worst = list(islice(others, 1))
    is_judged = any(row.quality is not None for row in worst)
    return render("review.html", rows=chain(worst, others), judged=is_judged, measure=measure)


def _shifts(rows: Iterable[Row]) -> Iterator[str]:
    """Writes a submission to the Shifts challenge. A blank line is certainly blank."""
    for row in rows:
        hypotheses = _hypotheses(row)
        log_probs = [entry["log_prob"] for entry in hypotheses if entry["log_prob"] is not None]
        weights = confidences(log_probs or [0.0]).tolist()
        weights += [0.0] * (len(hypotheses) - len(weights))
        entries = [
            {"text": hypothesis["translation"], "confidence": weight}
            for hypothesis, weight in zip(hypotheses, weights, strict=True)
        ]
        uncertainty = row.beam_total_uncertainty
        if uncertainty is None:
            uncertainty = row.total_uncertainty
        if uncertainty is None and row.has_unscored_words:
            raise SpaError(
                f"Line {row.line:,} has no uncertainty, since the server gave no "
                "log-probabilities. A Shifts submission needs one.",
                "Choose another format.",
            )
        submission = {"id": row.line - 1, "uncertainty": uncertainty or 0.0, "hypos": entries}
        yield from json_lines([submission])


FORMATS: dict[str, Writer] = {
    "text": _text,
    **data_writers(_table),
    "html": _html,
    "words": terminal,
    "shifts": _shifts,
}
SUFFIXES = {**{f".{name}": name for name in FORMATS}, **DATA_SUFFIXES, ".htm": "html"}
