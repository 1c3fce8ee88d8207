"""The reviewer's `risk` of translations that a model has scored, from their decode records."""

from typing import TYPE_CHECKING

import numpy as np

from spa_nmt.records import Record
from spa_nmt.segments.segment import Segment
from spa_nmt.text.tokenizer import Tokenizer
from spa_nmt.translate.measuring import make_row
from spa_nmt.translate.rows import Sentence

if TYPE_CHECKING:
    from spa_nmt.review.reviewer import Reviewer

# This is in the agreement table's key. Raise it when `risk` changes, so that the table is remade.
RISK_VERSION = 2


def risks(
    records: list[Record], tokenizer: Tokenizer, reviewer: "Reviewer | None" = None
) -> np.ndarray:
    """Returns each record's risk, as `spa score --no-split --no-markup` gives it.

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
    return np.array([row.risk for row in rows], float)
