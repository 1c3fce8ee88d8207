"""Puts rows in order, worst first, by their verdicts or by one measure."""

import math
import pickle
import tempfile
from array import array
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import IO

import numpy as np

from spa_nmt.common.errors import SpaError, nearest
from spa_nmt.records import Record
from spa_nmt.review.budget import that_fit, words_in
from spa_nmt.translate.rows import Row
from spa_nmt.uncertainty.sequences import MEASURES, Context, Measure

_FIELD_OF_MEASURE = {"TU": "total_uncertainty", "KU": "knowledge_uncertainty"}
# The fields of a row that rank it, and whether a higher value is better.
_IS_CONFIDENCE_BY_FIELD = {
    "total_uncertainty": False,
    "knowledge_uncertainty": False,
    "beam_total_uncertainty": False,
    "beam_knowledge_uncertainty": False,
    "ood_score": False,
    "error_score": False,
    "risk": False,
    "bleu_variance": False,
    "log_prob": True,
    "quality": True,
    "beam_score": True,
    "sequence_probability": True,
}
_REMEDY_BY_FIELD = {
    "knowledge_uncertainty": "Use an ensemble or a student of one, or --dropout-samples.",
    "ood_score": "Run `spa calibrate` on the bundle first.",
    "quality": "Run `spa calibrate --labels` on the bundle first.",
    "sequence_probability": "It needs --dropout-samples.",
    "bleu_variance": "It needs --dropout-samples or --samples.",
}


@dataclass(frozen=True)
class Ranking:
    """One measure to rank by: a field of a row, or else an entry of its `measures`."""

    name: str
    field: str | None
    is_confidence: bool

    @classmethod
    def by(cls, name: str) -> "Ranking":
        """Takes a name in any case. A plug-in's is known once that plug-in has been loaded."""
        known = [*MEASURES, *_IS_CONFIDENCE_BY_FIELD]
        if name not in known:
            alike = [other for other in known if other.lower() == name.lower()]
            if not alike:
                raise SpaError(f"--by: there is no measure '{name}'.", nearest(name, known))
            name = alike[0]
        field = _FIELD_OF_MEASURE.get(name, name)
        if field in _IS_CONFIDENCE_BY_FIELD:
            return cls(name, field, _IS_CONFIDENCE_BY_FIELD[field])
        return cls(name, None, MEASURES[name].confidence)

    def further_measures(self, context: Context) -> dict[str, Callable[[Record], float | None]]:
        """Returns what a translator must add to its rows' `measures`, for them to be ranked."""
        if self.field or MEASURES[self.name].kind == "plugin":
            return {}
        return {self.name: partial(_of_record, MEASURES[self.name], context)}

    def doubt(self, row: Row) -> float:
        """A text that the measure failed on is the worst of all, and a blank one the best."""
        value = getattr(row, self.field) if self.field else row.measures.get(self.name)
        if value is not None:
            return -value if self.is_confidence else value
        if row.rejection or row.has_unscored_words or (self.field == "risk" and row.unjudged):
            return math.inf
        if row.log_prob is not None:
            raise self.lack()
        return -math.inf

    def lack(self) -> SpaError:
        remedy = _REMEDY_BY_FIELD.get(self.field or "", "Rank by another measure, such as TU.")
        return SpaError(f"--by: these rows have no {self.name}.", remedy)


def _of_record(measure: Measure, context: Context, record: Record) -> float | None:
    value = measure.compute(record, context) if record.best.is_scored else None
    return None if value is None else float(value)


def worst_first(
    rows: Iterable[Row], portion: str = "100%", ranking: Ranking | None = None
) -> Iterator[Row]:
    """Returns a portion of the rows by falling doubt, each with its `worst_rank`.

    portion: a number of rows, a share such as `10%`, or their sources' words, as in `2000words`.
    ranking: by default their verdicts rank them, and unjudged rows come before the first that
        passed.

    The rows are ranked at once, so a refusal comes before any output. They wait in a temporary
    file, so that their number is not limited by memory.
    """
    doubts = array("d")
    needs_review = array("b")
    is_unjudged = array("b")
    words = array("q")
    offsets = array("q")
    counts_words = portion.endswith("words")
    with ExitStack() as closing:
        spool = closing.enter_context(tempfile.TemporaryFile())
        for row in rows:
            doubts.append(ranking.doubt(row) if ranking else row.verdict.doubt)
            needs_review.append(row.needs_review)
            is_unjudged.append(bool(row.unjudged) and not ranking)
            if counts_words:
                words.append(words_in(row.verdict))
            offsets.append(spool.tell())
            pickle.dump(row, spool)
        if ranking and math.inf in doubts and not np.isfinite(doubts).any():
            raise ranking.lack()
        order = _order(np.array(doubts), np.array(needs_review, bool), np.array(is_unjudged, bool))

        places: Iterable[int]
        if counts_words:
            with_words = (place for place in order if words[place])
            places = that_fit(with_words, words.__getitem__, int(portion.removesuffix("words")))
        elif portion.endswith("%"):
            places = order[: math.ceil(len(order) * float(portion.removesuffix("%")) / 100)]
        else:
            places = order[: int(portion)]
        closing.pop_all()
    return _read_back(spool, (offsets[place] for place in places))


def _read_back(spool: IO[bytes], offsets: Iterable[int]) -> Iterator[Row]:
    with spool:
        for rank, offset in enumerate(offsets, 1):
            spool.seek(offset)
            row = pickle.load(spool)
            row.worst_rank = rank
            yield row


def _order(doubts: np.ndarray, needs_review: np.ndarray, is_unjudged: np.ndarray) -> np.ndarray:
    by_doubt = np.argsort(-doubts, kind="stable")
    judged = by_doubt[~is_unjudged[by_doubt]]
    unjudged = sorted(np.flatnonzero(is_unjudged), key=lambda place: not needs_review[place])
    passed = np.flatnonzero(~needs_review[judged])
    return np.insert(judged, passed[0] if len(passed) else len(judged), np.array(unjudged, int))
