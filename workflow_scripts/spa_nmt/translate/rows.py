"""What a user gets for each line. Logarithms are natural."""

import math
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from spa_nmt.records import Hypothesis, Record
from spa_nmt.review.checks.mistakes import defects, mismatches
from spa_nmt.review.error_score import error_scorer
from spa_nmt.review.findings import Finding
from spa_nmt.text.tokenizer import Side, Tokenizer
from spa_nmt.uncertainty.calibration import Calibration
from spa_nmt.uncertainty.sequences import MEASURES, Context, measures_of


@dataclass
class Word:
    """A space-separated word of the translation: the sum of its tokens' log-probabilities, and their means."""

    text: str
    log_prob: float
    total_uncertainty: float | None
    knowledge_uncertainty: float | None
    error_probability: float | None = None


@dataclass
class Sentence:
    """One sentence of a line, with the figures that a row has."""

    source: str
    translation: str
    log_prob: float | None
    total_uncertainty: float | None
    knowledge_uncertainty: float | None
    ood_score: float | None
    flagged: bool | None
    error_score: float | None
    quality: float | None

    @classmethod
    def of(cls, row: "Row") -> "Sentence":
        return cls(*(getattr(row, own.name) for own in fields(cls)))


@dataclass
class Row:
    """One input line. docs/translate.md explains each field. A blank line has no scores."""

    line: int
    source: str
    translation: str = ""
    tokens: list[str] = field(default_factory=list)
    log_prob: float | None = None
    total_uncertainty: float | None = None
    knowledge_uncertainty: float | None = None
    beam_total_uncertainty: float | None = None
    beam_knowledge_uncertainty: float | None = None
    ood_score: float | None = None
    flagged: bool | None = None
    error_score: float | None = None
    beam_score: float | None = None
    sequence_probability: float | None = None
    bleu_variance: float | None = None
    words: list[Word] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    nbest: list[dict[str, Any]] = field(default_factory=list)
    measures: dict[str, float | None] = field(default_factory=dict)  # those of plug-ins
    worst_rank: int | None = None  # with --worst
    quality: float | None = None
    accepted: bool | None = None
    sentences: list[Sentence] = field(default_factory=list)
    needs_review: bool = False
    review_reasons: list[str] = field(default_factory=list)
    id: str | None = None  # in a file of strings
    risk: float | None = None
    findings: list[Finding] = field(default_factory=list)

    @property
    def doubt(self) -> float:
        """What rows are ranked by: higher for a lower `quality`, or without that, for a higher `error_score`."""
        if self.quality is not None:
            return -self.quality
        return -math.inf if self.error_score is None else self.error_score

    def to_dict(self) -> dict[str, Any]:
        """The row as `--format jsonl` writes it."""
        return {**asdict(self), "findings": [finding.to_dict() for finding in self.findings]}


def _summary(hypothesis: Hypothesis, target: Side) -> dict[str, Any]:
    return {
        "translation": hypothesis.text,
        "tokens": target.pieces(hypothesis.ids),
        "log_prob": hypothesis.log_prob,
        "total_uncertainty": hypothesis.mean("TU"),
        "knowledge_uncertainty": hypothesis.mean("KU"),
    }


def make_row(
    line: int,
    record: Record,
    tokenizer: Tokenizer,
    calibration: Calibration | None,
    searched: bool,
    nbest: int = 1,
) -> Row:
    best, target, languages = (
        record.best,
        tokenizer.target,
        (tokenizer.source.language, tokenizer.target.language),
    )
    row, log_probs = Row(line, record.source, **_summary(best, target)), best.log_probs.tolist()
    for text, start, stop in target.word_spans(best.ids, best.text):
        span = slice(start, stop)
        row.words.append(
            Word(text, sum(log_probs[span]), best.mean("TU", span), best.mean("KU", span))
        )
    row.warnings = [
        *record.warnings,
        *mismatches(record.source, best.text, languages),
        *defects(record.source, best.text),
    ]
    if searched and (unknown := best.ids.count(tokenizer.special.unknown)):
        row.warnings.append(
            f"the translation lacks text that the model cannot spell: {unknown} token(s)"
        )
    context = Context(calibration=calibration, error_score=error_scorer(languages))
    for name, measure in measures_of("decoding", "score").items():
        if hasattr(row, name):
            setattr(row, name, measure.compute(record, context))
    for name, measure in measures_of("plugin").items():
        row.measures[name] = (
            None if (value := measure.compute(record, context)) is None else float(value)
        )
    if calibration and row.ood_score is not None:
        row.flagged = row.ood_score > calibration.threshold
    if searched:
        weighted = (MEASURES[name].compute(record, context) for name in ("TU", "KU"))
        row.beam_total_uncertainty, row.beam_knowledge_uncertainty = weighted
    if nbest > 1:
        row.nbest = [_summary(hypothesis, target) for hypothesis in record.hypotheses[:nbest]]
    return padded(row, nbest)


def padded(row: Row, nbest: int) -> Row:
    """With as many hypotheses as were asked for, so that output stays in step with input."""
    if nbest > 1:
        scores = dict.fromkeys(("log_prob", "total_uncertainty", "knowledge_uncertainty"))
        row.nbest += [
            {"translation": "", "tokens": [], **scores} for _ in range(nbest - len(row.nbest))
        ]
    return row
