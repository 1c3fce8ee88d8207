"""Has the reviewer judge a model's rows, with the model's signals and faults as evidence."""

from collections.abc import Sequence
from dataclasses import replace

from spa_nmt.review.findings import Languages
from spa_nmt.review.reviewer import Reviewer
from spa_nmt.review.signals import ModelSignals
from spa_nmt.segments.segment import Segment
from spa_nmt.translate.faults import LOW_QUALITY, unusual_source
from spa_nmt.translate.rows import Row


def signals_of(row: Row) -> ModelSignals | None:
    """Returns a row's figures as the reviewer reads them, or None if it has no scores."""
    if row.log_prob is None or row.error_score is None:
        return None
    return ModelSignals(
        log_prob=row.log_prob,
        token_count=len(row.tokens) + len(row.sentences),
        word_log_probs=[word.log_prob for word in row.words if word.log_prob is not None],
        total_uncertainty=row.total_uncertainty,
        knowledge_uncertainty=row.knowledge_uncertainty,
        error_score=row.error_score,
    )


def judge(
    rows: Sequence[Row],
    sources: Sequence[Segment],
    reviewer: Reviewer,
    languages: Languages,
    searched: bool,
) -> None:
    """Gives each row the reviewer's verdict, with the findings that only the model can make.

    searched: whether the model made the translations. An unusual source is a reason to doubt the
        model's own work, and no reason to doubt anyone else's.
    """
    scored = [(row, source) for row, source in zip(rows, sources, strict=True) if _is_judged(row)]
    verdicts = reviewer.judge(
        [(source, replace(source, text=row.translation)) for row, source in scored],
        languages,
        signals=[signals_of(row) for row, _ in scored],
        checked=[row.findings for row, _ in scored],
    )
    for (row, _), verdict in zip(scored, verdicts, strict=True):
        row.verdict = replace(
            verdict, source=row.source, error_score=row.error_score, quality=row.quality
        )
        if searched and row.flagged:
            row.verdict.add(unusual_source(row.unfamiliar_words))
        if row.accepted is False:
            row.verdict.add(LOW_QUALITY)


def _is_judged(row: Row) -> bool:
    """Only a row that gave the model nothing to do, and has no finding, goes without a verdict."""
    return row.log_prob is not None or row.has_unscored_words or bool(row.findings)
