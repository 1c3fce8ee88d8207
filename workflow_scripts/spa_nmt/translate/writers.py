"""Rows as text, JSON lines, TSV or HTML."""

import json
import math
import re
import tempfile
from array import array
from collections.abc import Callable, Iterable, Iterator
from dataclasses import fields
from typing import Any

import numpy as np

from spa_nmt.common.pages import render
from spa_nmt.translate.rows import Row, Word
from spa_nmt.uncertainty.sequences import measures_of

TSV_COLUMNS = [field.name for field in fields(Row) if field.name not in ("words", "nbest", "measures")] + ["rank"]
_LINE_BREAKS = "\x85\u2028\u2029"  # some readers split at these, too
_SHADES = ((0.15, "1;4;31"), (0.4, "4;33"))  # under these probabilities a word is red, and yellow
_JSON_ESCAPES = {ord(c): f"\\u{ord(c):04x}" for c in _LINE_BREAKS}
_SPACES = dict.fromkeys(map(ord, f"\t\n\r\v\f\x00\x1c\x1d\x1e{_LINE_BREAKS}"), " ")


def worst_first(rows: Iterable[Row], portion: str = "100%") -> Iterator[Row]:
    """A number or a percentage of the rows, by falling `error_score`. They wait on disk, not in memory."""
    scores, offsets = array("d"), array("q")
    with tempfile.TemporaryFile() as spool:
        for row in rows:
            scores.append(-math.inf if row.error_score is None else row.error_score)
            offsets.append(spool.tell())
            spool.write(json.dumps(row.to_dict()).encode() + b"\n")
        count = math.ceil(len(scores) * float(portion[:-1]) / 100) if portion.endswith("%") else int(portion)
        for place in np.argsort(-np.array(scores), kind="stable")[:count]:
            spool.seek(offsets[place])
            saved = json.loads(spool.readline())
            yield Row(**{**saved, "words": [Word(**word) for word in saved["words"]]})


def _text(rows: Iterable[Row]) -> Iterator[str]:
    for row in rows:
        yield from (f"{one['translation'].translate(_SPACES)}\n" for one in row.nbest or [vars(row)])


def _jsonl(rows: Iterable[Row]) -> Iterator[str]:
    return (json.dumps(row.to_dict(), ensure_ascii=False).translate(_JSON_ESCAPES) + "\n" for row in rows)


def _cell(value: Any) -> str:
    """One cell on one line. Quoted as CSV readers expect, and never a formula to a spreadsheet."""
    if not isinstance(value, str):
        return "" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value).lower()
    text = value.translate(_SPACES)
    text = f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
    return '"' + text.replace('"', '""') + '"' if '"' in text else text


def _tsv(rows: Iterable[Row]) -> Iterator[str]:
    columns = [*TSV_COLUMNS, *(f"measures.{name}" for name in measures_of("plugin"))]
    yield "\t".join(map(_cell, columns)) + "\n"
    for row in rows:
        others = [{"line": row.line, "source": row.source, **one} for one in row.nbest[1:]]
        added = {f"measures.{name}": value for name, value in row.measures.items()}
        for rank, cells in enumerate([{**vars(row), **added, "warnings": "; ".join(row.warnings)}, *others], 1):
            cells |= {"tokens": " ".join(cells["tokens"]), "rank": rank}
            yield "\t".join(_cell(cells.get(column)) for column in columns) + "\n"


def terminal(rows: Iterable[Row], colour: bool = False) -> Iterator[str]:
    """Each translation, then its doubtful words and its warnings. Text cannot carry escape codes."""

    def plain(text: str) -> str:
        return re.sub("[\x00-\x1f\x7f-\x9f]", " ", text)

    def shown(word: Word) -> str:
        shade = next((code for level, code in _SHADES if colour and word.log_prob < math.log(level)), None)
        return f"\x1b[{shade}m{plain(word.text)}\x1b[0m" if shade else plain(word.text)

    for row in rows:
        doubtful = [word for word in row.words if word.log_prob < math.log(_SHADES[-1][0])]
        listed = ", ".join(f"{word.text} ({math.exp(word.log_prob):.0%})" for word in doubtful)
        notes = [f"doubtful: {listed}"] * bool(doubtful) + ["flagged: unlike the training text"] * bool(row.flagged)
        yield " ".join(map(shown, row.words)) + "\n" + "".join(f"  {plain(note)}\n" for note in notes + row.warnings)


def _html(rows: Iterable[Row]) -> Iterator[str]:
    return render("review.html", rows=worst_first(rows))


FORMATS: dict[str, Callable[..., Iterator[str]]] = {
    "text": _text,
    "jsonl": _jsonl,
    "tsv": _tsv,
    "html": _html,
    "words": terminal,
}
