"""People's judgements of translations: ratings, penalties or post-edits, and tags for words."""

import math
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from typing import Any

import numpy as np
from sacrebleu.metrics import TER

from spa_nmt.common.errors import SpaError
from spa_nmt.data.headers import find_columns
from spa_nmt.data.reader import TextFile
from spa_nmt.data.sheets import SAMPLE, table_rows

LEAST = 20
MOST_WORDS = 500  # of a post-edit and its translation; TER takes very long beyond
_TAGS = {"OK": False, "BAD": True, "0": False, "1": True}


@dataclass
class Labels:
    sources: list[str]
    translations: list[str]
    quality: list[float]  # higher is better, so a penalty or an edit rate is negated
    sign: int = 1  # which does that
    bad_words: list[list[bool]] | None = None  # for each space-separated word of each translation

    def __len__(self) -> int:
        return len(self.quality)

    def groups(self) -> np.ndarray:
        """A number for each distinct source. Its translations are alike, so splits and resamples join them."""
        numbers: dict[str, int] = {}
        return np.array(
            [numbers.setdefault(" ".join(source.split()), len(numbers)) for source in self.sources]
        )

    def bad(self, acceptable: float | None) -> np.ndarray:
        """Those worse than `acceptable`, on the labels' own scale; by default, the worst fifth as far as ties allow."""
        quality = np.array(self.quality)
        if acceptable is None:
            return quality < max(np.quantile(quality, 0.2), np.unique(quality)[1])
        if not quality.min() < self.sign * acceptable <= quality.max():
            low, high = sorted(self.sign * quality[[quality.argmin(), quality.argmax()]])
            raise SpaError(
                f"The labels run from {low:g} to {high:g}, so `acceptable` {acceptable:g} does not divide them."
            )
        return quality < self.sign * acceptable


def _number(place: str, cell: str, marks: dict[str, str]) -> float:
    """A comma is a decimal one, unless the column has points too."""
    marks |= {mark: cell for mark in ",." if mark in cell}
    if len(marks) > 1:
        raise SpaError(
            f"{place}: the labels have both '{marks[',']}' and '{marks['.']}'. Use one decimal mark, and no grouping."
        )
    try:
        value = float(cell.replace(",", ".").replace("\u2212", "-"))
    except ValueError:
        value = math.nan
    if not abs(value) < 1e15:
        raise SpaError(
            f"{place}: the label '{cell[:40]}' is not a number. Correct it, or say that the labels are post-edits."
        )
    return value


def _edited(place: str, translation: str, post_edit: str) -> tuple[float, list[bool]]:
    """The edit rate (HTER, at most 1), and the words that did not stay."""
    before, after = translation.split(), post_edit.split()
    if max(len(before), len(after)) > MOST_WORDS:
        raise SpaError(
            f"{place}: over {MOST_WORDS} words. Put a sentence or a short paragraph in a row."
        )
    blocks = SequenceMatcher(None, before, after, autojunk=False).get_matching_blocks()
    kept = {start + n for start, _, size in blocks for n in range(size)}
    rate = TER(case_sensitive=True).sentence_score(translation, [post_edit]).score / 100
    return min(1.0, rate), [n not in kept for n in range(len(before))]


def _tags(place: str, translation: str, cell: str) -> list[bool]:
    tags, words = cell.upper().split(), len(translation.split())
    if len(tags) not in (words, 2 * words + 1) or not set(tags) <= _TAGS.keys():
        raise SpaError(
            f"{place}: {len(tags)} tags for {words} words. Give OK or BAD for each word, or for each word and gap."
        )
    return [_TAGS[tag] for tag in (tags if len(tags) == words else tags[1::2])]


def read_labels(file: TextFile, options: dict[str, Any]) -> Labels:
    """`columns` are the source, the translation and the label; docs/judgements.md has the other options."""
    columns = [*options["columns"], *filter(None, [options.get("word_tags")])]
    rows = [(number, row) for number, row in table_rows(file, options) if "".join(row).strip()]
    if len(rows) < LEAST:
        raise SpaError(
            f"{file} has {len(rows)} row(s), and at least {LEAST} labels are needed. 200 or more are useful."
        )
    start, places = find_columns(
        file, [row for _, row in rows[:SAMPLE]], ("", ""), {**options, "columns": columns}
    )
    labels = Labels(
        [], [], [], -1 if options.get("post_edits") or options.get("lower_is_better") else 1
    )
    marks, bad_words = dict[str, str](), []
    for number, row in rows[start:]:
        place = f"{file}, line {number}"
        if start and "".join(row[len(rows[start - 1][1]) :]).strip():
            raise SpaError(
                f"{place}: more cells than the header has. Quote a cell that holds the separator."
            )
        source, translation, label, *tags = (
            row[column].strip() if column < len(row) else "" for column in places
        )
        if not source or not label:
            raise SpaError(
                f"{place}: the {'label' if source else 'source'} is missing. Fill it in, or remove the row."
            )
        value, edited = (
            _edited(place, translation, label)
            if options.get("post_edits")
            else (_number(place, label, marks), [])
        )
        labels.sources.append(source)
        labels.translations.append(translation)
        labels.quality.append(labels.sign * value)
        bad_words.append(_tags(place, translation, tags[0]) if tags else edited)
    if len(set(labels.quality)) < 2:
        raise SpaError(
            f"{file}: every label is {labels.sign * labels.quality[0]:g}, so they say nothing. Check the columns."
        )
    return replace(labels, bad_words=bad_words) if any(bad_words) else labels
