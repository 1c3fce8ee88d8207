"""What a user gets for each line. Logarithms are natural."""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from spa_nmt.review.findings import Finding, warnings_of

_HYPOTHESIS_SCORES = ("log_prob", "total_uncertainty", "knowledge_uncertainty")


@dataclass
class Word:
    """A space-separated word, with the sum of its tokens' ln p and the means of their TU and KU."""

    text: str
    log_prob: float | None  # None if a server gave no log-probabilities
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
        """Returns the figures of a row that holds one sentence."""
        return cls(*(getattr(row, column.name) for column in fields(cls)))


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
    repaired: bool = False
    repaired_from: str | None = None  # the model's first choice, if it was replaced
    unjudged: str | None = None  # why there is no risk, though there was text to judge

    # Whether `risk` saw the meaning, and so ranks rows better than `error_score`. It is no field.
    risk_has_meaning = False

    @property
    def doubt(self) -> float:
        """The figure by which rows are ranked, worst first.

        It is minus `quality`; or else `risk`, if the encoder had a part in it; or `error_score`.
        A row without the model's scores has only `risk`. A blank or unjudged one has nothing.
        """
        if self.quality is not None:
            return -self.quality
        if self.risk is not None and (self.risk_has_meaning or self.error_score is None):
            return self.risk
        return -math.inf if self.error_score is None else self.error_score

    @property
    def has_unscored_words(self) -> bool:
        """Whether a server gave no log-probabilities for some of the translation."""
        return any(word.log_prob is None for word in self.words)

    def to_dict(self) -> dict[str, Any]:
        """Returns the row as `--format jsonl` writes it."""
        return {**asdict(self), "findings": [finding.to_dict() for finding in self.findings]}


def set_findings(row: Row, findings: Iterable[Finding]) -> None:
    """Replaces a row's findings, and its warnings with them."""
    row.findings = list(findings)
    row.warnings = warnings_of(row.findings)


def as_hypothesis(row: Row) -> dict[str, Any]:
    """Returns a row's translation in the form of an entry of `nbest`."""
    return {name: getattr(row, name) for name in ("translation", "tokens", *_HYPOTHESIS_SCORES)}


def padded(row: Row, nbest: int) -> Row:
    """Adds empty hypotheses up to `nbest`, so that the output stays in step with the input."""
    if nbest > 1:
        row.nbest += [as_hypothesis(Row(0, "")) for _ in range(nbest - len(row.nbest))]
    return row
