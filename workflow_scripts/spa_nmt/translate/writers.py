"""Rows as text, JSON, a table, HTML or a terminal's colours."""

import json
import math
import pickle
import re
import tempfile
from array import array
from collections.abc import Callable, Iterable, Iterator
from dataclasses import fields, replace
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np

from spa_nmt.common.pages import render
from spa_nmt.data.sheets import no_formula
from spa_nmt.evaluation.shifts import confidences
from spa_nmt.translate.rows import Row, Word
from spa_nmt.uncertainty.sequences import measures_of

_LATER_COLUMNS = [
    "worst_rank",
    "quality",
    "accepted",
    "sentences",
    "needs_review",
    "review_reasons",
    "id",
    "risk",
    "findings",
]  # after `rank`, so that no released column moves
TSV_COLUMNS = [
    f.name for f in fields(Row) if f.name not in ("words", "nbest", "measures", *_LATER_COLUMNS)
]
TSV_COLUMNS += ["rank", *_LATER_COLUMNS]
_LINE_BREAKS = "\x85\u2028\u2029"  # some readers split at these, too
_SHADES = ((0.15, "1;4;31"), (0.4, "4;33"))  # under these probabilities a word is red, and yellow
_JSON_ESCAPES = {ord(c): f"\\u{ord(c):04x}" for c in _LINE_BREAKS}
_SPACES = dict.fromkeys(map(ord, f"\t\n\r\v\f\x00\x1c\x1d\x1e{_LINE_BREAKS}"), " ")


def worst_first(rows: Iterable[Row], portion: str = "100%") -> Iterator[Row]:
    """A number or a percentage of the rows, by rising `quality`, or else falling `error_score`. They wait on disk."""
    scores, offsets = array("d"), array("q")
    with tempfile.TemporaryFile() as spool:
        for row in rows:
            scores.append(row.doubt)
            offsets.append(spool.tell())
            spool.write(pickle.dumps(row))
        count = (
            math.ceil(len(scores) * float(portion[:-1]) / 100)
            if portion.endswith("%")
            else int(portion)
        )
        for rank, place in enumerate(np.argsort(-np.array(scores), kind="stable")[:count], 1):
            spool.seek(offsets[place])
            yield replace(pickle.load(spool), worst_rank=rank)


def _text(rows: Iterable[Row]) -> Iterator[str]:
    for row in rows:
        yield from (
            f"{one['translation'].translate(_SPACES)}\n" for one in row.nbest or [vars(row)]
        )


def _jsonl(rows: Iterable[Row]) -> Iterator[str]:
    return (
        json.dumps(row.to_dict(), ensure_ascii=False).translate(_JSON_ESCAPES) + "\n"
        for row in rows
    )


def _json(rows: Iterable[Row]) -> Iterator[str]:
    yield "["
    yield from (f"{',' * bool(n)}\n{line[:-1]}" for n, line in enumerate(_jsonl(rows)))
    yield "\n]\n"


def _cell(value: Any, separator: str) -> str:
    """One cell on one line. Quoted as CSV readers expect, and never a formula to a spreadsheet."""
    if not isinstance(value, str):
        return (
            ""
            if value is None
            else f"{value:.6g}"
            if isinstance(value, float)
            else str(value).lower()
        )
    text = no_formula(value.translate(_SPACES))
    return '"' + text.replace('"', '""') + '"' if '"' in text or separator in text else text


def _table(separator: str, rows: Iterable[Row]) -> Iterator[str]:
    columns = [*TSV_COLUMNS, *(f"measures.{name}" for name in measures_of("plugin"))]
    yield separator.join(_cell(column, separator) for column in columns) + "\n"
    for row in rows:
        others = [
            {"line": row.line, "source": row.source, "worst_rank": row.worst_rank, **one}
            for one in row.nbest[1:]
        ]
        added: dict[str, Any] = {f"measures.{name}": value for name, value in row.measures.items()}
        added |= {name: "; ".join(getattr(row, name)) for name in ("warnings", "review_reasons")}
        added["findings"] = "; ".join(finding.code for finding in row.findings)
        for rank, cells in enumerate(
            [{**vars(row), **added, "sentences": len(row.sentences)}, *others], 1
        ):
            cells |= {"tokens": " ".join(cells["tokens"]), "rank": rank}
            yield separator.join(_cell(cells.get(column), separator) for column in columns) + "\n"


def terminal(rows: Iterable[Row], colour: bool = False) -> Iterator[str]:
    """Each translation, then its doubtful words and its warnings. Text cannot carry escape codes."""

    def plain(text: str) -> str:
        return re.sub("[\x00-\x1f\x7f-\x9f]", " ", text)

    def shown(word: Word) -> str:
        shade = next(
            (code for level, code in _SHADES if colour and word.log_prob < math.log(level)), None
        )
        return f"\x1b[{shade}m{plain(word.text)}\x1b[0m" if shade else plain(word.text)

    for row in rows:
        doubtful = [word for word in row.words if word.log_prob < math.log(_SHADES[-1][0])]
        listed = ", ".join(f"{word.text} ({math.exp(word.log_prob):.0%})" for word in doubtful)
        notes = [f"doubtful: {listed}"] * bool(doubtful) + [
            "flagged: unlike the training text"
        ] * bool(row.flagged)
        yield (
            " ".join(map(shown, row.words))
            + "\n"
            + "".join(f"  {plain(note)}\n" for note in notes + row.warnings)
        )


def _html(rows: Iterable[Row]) -> Iterator[str]:
    ranked = worst_first(rows)
    first = list(islice(ranked, 1))
    return render(
        "review.html",
        rows=chain(first, ranked),
        judged=bool(first) and first[0].quality is not None,
    )


def _shifts(rows: Iterable[Row]) -> Iterator[str]:
    """A submission to the Shifts challenge. A blank line is certainly blank."""
    for row in rows:
        listed = row.nbest or [vars(row)]
        weights = confidences(
            [own["log_prob"] for own in listed if own["log_prob"] is not None] or [0.0]
        ).tolist()
        weights += [0.0] * (len(listed) - len(weights))
        hypos = [
            {"text": own["translation"], "confidence": w}
            for own, w in zip(listed, weights, strict=True)
        ]
        doubt = (
            row.total_uncertainty
            if row.beam_total_uncertainty is None
            else row.beam_total_uncertainty
        )
        yield json.dumps({"id": row.line - 1, "uncertainty": doubt or 0.0, "hypos": hypos}) + "\n"


FORMATS: dict[str, Callable[..., Iterator[str]]] = {
    "text": _text,
    "jsonl": _jsonl,
    "json": _json,
    "tsv": partial(_table, "\t"),
    "csv": partial(_table, ","),
    "html": _html,
    "words": terminal,
    "shifts": _shifts,
}
SUFFIXES = {f".{name}": name for name in FORMATS} | {
    ".htm": "html",
    ".ndjson": "jsonl",
    ".tab": "tsv",
}
