"""The reviewer's `risk` of translations that a model has scored, from their decode records."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from spa_nmt.common.errors import SpaError
from spa_nmt.common.progress import log
from spa_nmt.records import Record
from spa_nmt.review.judges.stored import StoredJudge
from spa_nmt.review.judges.trial import why_failed
from spa_nmt.review.verdict import Verdict
from spa_nmt.segments.segment import Segment
from spa_nmt.tables.rulings import Rulings
from spa_nmt.text.tokenizer import Tokenizer
from spa_nmt.translate.measuring import make_row
from spa_nmt.translate.rows import Sentence

if TYPE_CHECKING:
    from spa_nmt.review.reviewer import Reviewer

# This is in the agreement table's key. Raise it when `risk` changes, so that the table is remade.
RISK_VERSION = 4


def replaying(rulings: Rulings, records: list[Record], share: float | None) -> "Reviewer | None":
    """Returns the default reviewer with a stored judge, unless that has failed its trial."""
    from spa_nmt.review.reviewer import Reviewer

    if why_failed(rulings.trial):
        return None
    pairs = [(record.source, record.best.text) for record in records]
    penalties = dict(zip(pairs, rulings.penalties, strict=True))
    judge = StoredJudge(rulings.judge, penalties, rulings.trial)
    return Reviewer(meaning=False, judge=judge, judge_share=share)


def risk_scores(verdicts: Sequence[Verdict]) -> dict[str, np.ndarray]:
    """Returns `risk`, and beside it what that would be without a judge, if one was asked."""
    scores = {"risk": rankable([verdict.risk for verdict in verdicts])}
    if any(verdict.judge_penalty is not None for verdict in verdicts):
        own_risks = [
            verdict.risk if verdict.judge_penalty is None else verdict.risk_without_judge
            for verdict in verdicts
        ]
        if any(risk is not None for risk in own_risks):
            scores["risk_without_judge"] = rankable(own_risks)
    return scores


def verdicts_on(
    records: list[Record], tokenizer: Tokenizer, reviewer: "Reviewer | None" = None
) -> list[Verdict]:
    """Returns each record's verdict, as `spa score --no-split --no-markup` gives it.

    The default reviewer has only the plain checks and the model's signals, and downloads nothing.
    """
    # These come late, because the driver imports this module only to plan.
    from spa_nmt.review.reviewer import Reviewer
    from spa_nmt.translate.judging import judge

    rows = [make_row(0, record, tokenizer, None, searched=False) for record in records]
    for row in rows:
        row.sentences = [Sentence.of(row)]
    sources = [Segment(record.source) for record in records]
    languages = tokenizer.source.language, tokenizer.target.language
    judge(rows, sources, reviewer or Reviewer(meaning=False), languages, searched=False)
    return [row.verdict for row in rows]


def rankable(optional_risks: Sequence[float | None]) -> np.ndarray:
    """Returns the risks as an array in which one that is missing is neither good nor bad.

    It gets the mean of the others, and so adds nothing to a covariance with the labels.
    """
    values = np.array(optional_risks, float)
    is_missing = np.isnan(values)
    if is_missing.all():
        raise SpaError("No labelled translation could be judged, so there is no `risk` to measure.")
    if is_missing.any():
        log.info(
            f"{is_missing.sum():,} labelled translations were not judged. They rank at the mean "
            "risk of the others."
        )
    return np.where(is_missing, np.nanmean(values), values)
