"""What a user gets for each line. Logarithms are natural."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from typing import Any, Generic, TypeVar

from spa_nmt.review.findings import Finding, messages_of
from spa_nmt.review.verdict import Verdict
from spa_nmt.translate.unfamiliar import named_words

_HYPOTHESIS_SCORES = ("log_prob", "total_uncertainty", "knowledge_uncertainty")
# The fields of a row in JSON, in their order. A new one goes to the end.
_COLUMNS = """
    line source translation tokens log_prob total_uncertainty knowledge_uncertainty
    beam_total_uncertainty beam_knowledge_uncertainty ood_score flagged error_score beam_score
    sequence_probability bleu_variance words warnings nbest measures worst_rank quality accepted
    sentences needs_review review_reasons id risk findings repaired repaired_from unjudged
    unfamiliar_words
""".split()

Value = TypeVar("Value")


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


class _InVerdict(Generic[Value]):
    """An attribute of a row that is kept in the row's verdict, under the same name."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, row: "Row", owner: type) -> Value:
        return getattr(row.verdict, self._name)

    def __set__(self, row: "Row", value: Value) -> None:
        setattr(row.verdict, self._name, value)


@dataclass
class Row:
    """One input line: its verdict, and the model's figures. docs/translate.md explains each field.

    A blank line has no scores.
    """

    verdict: Verdict
    tokens: list[str] = field(default_factory=list)
    log_prob: float | None = None
    total_uncertainty: float | None = None
    knowledge_uncertainty: float | None = None
    beam_total_uncertainty: float | None = None
    beam_knowledge_uncertainty: float | None = None
    ood_score: float | None = None
    flagged: bool | None = None
    beam_score: float | None = None
    sequence_probability: float | None = None
    bleu_variance: float | None = None
    words: list[Word] = field(default_factory=list)
    nbest: list[dict[str, Any]] = field(default_factory=list)
    measures: dict[str, float | None] = field(default_factory=dict)  # those of plug-ins
    worst_rank: int | None = None  # with --worst
    accepted: bool | None = None
    sentences: list[Sentence] = field(default_factory=list)
    repaired: bool = False
    repaired_from: str | None = None  # the model's first choice, if it was replaced
    fault_codes: frozenset[str] = frozenset()  # of the findings that `warnings` lists
    # If the row is flagged, the source words that the model read, from the least familiar.
    ranked_words: list[str] = field(default_factory=list)
    # Each sentence of a source that has several and was scored whole, with its own ood_score.
    source_scores: list[tuple[str, float]] = field(default_factory=list)

    line = _InVerdict[int]()
    source = _InVerdict[str]()
    translation = _InVerdict[str]()
    id = _InVerdict[str | None]()
    error_score = _InVerdict[float | None]()
    quality = _InVerdict[float | None]()
    risk = _InVerdict[float | None]()
    unjudged = _InVerdict[str | None]()
    needs_review = _InVerdict[bool]()
    findings = _InVerdict[list[Finding]]()
    review_reasons = _InVerdict[list[str]]()

    @classmethod
    def of(cls, source: str, translation: str = "", **figures: Any) -> "Row":
        """Returns a row that is not yet judged or numbered."""
        return cls(Verdict(0, source, translation)).copy(**figures)

    def copy(self, **changes: Any) -> "Row":
        """Returns a row like this one, but for the changes, with a verdict of its own."""
        row = replace(self, verdict=replace(self.verdict))
        for name, value in changes.items():
            setattr(row, name, value)
        return row

    def set_faults(self, findings: Iterable[Finding]) -> None:
        """Replaces the findings by those of the model and the plain checks, ahead of judging."""
        self.findings = list(findings)
        self.fault_codes = frozenset(finding.code for finding in self.findings)

    @property
    def warnings(self) -> list[str]:
        """The messages of the findings that the model and the plain checks made."""
        return messages_of(finding for finding in self.findings if finding.code in self.fault_codes)

    @property
    def unfamiliar_words(self) -> list[str]:
        """The least familiar words of the source, if the row is flagged."""
        return named_words(self.ranked_words, self.source)

    @property
    def rejection(self) -> str | None:
        """Why the row, or one of its sentences, got no translation, or None if all did."""
        rejections = (finding for finding in self.findings if finding.code == "not_translated")
        return next((finding.message for finding in rejections), None)

    @property
    def has_unscored_words(self) -> bool:
        """Whether a server gave no log-probabilities for some of the translation."""
        return any(word.log_prob is None for word in self.words)

    def to_dict(self) -> dict[str, Any]:
        """Returns the row as `--format jsonl` writes it."""
        return {name: getattr(self, name) for name in _COLUMNS} | {
            "words": [dict(vars(word)) for word in self.words],
            "sentences": [dict(vars(sentence)) for sentence in self.sentences],
            "findings": [finding.to_dict() for finding in self.findings],
        }


def verdict_of(result: Row | Verdict) -> Verdict:
    """Returns the verdict in a model's row, or the reviewer's own where there was no model."""
    return result.verdict if isinstance(result, Row) else result


def as_hypothesis(row: Row) -> dict[str, Any]:
    """Returns a row's translation in the form of an entry of `nbest`."""
    return {name: getattr(row, name) for name in ("translation", "tokens", *_HYPOTHESIS_SCORES)}


def padded(row: Row, nbest: int) -> Row:
    """Adds empty hypotheses up to `nbest`, so that the output stays in step with the input."""
    if nbest > 1:
        row.nbest += [as_hypothesis(Row.of("")) for _ in range(nbest - len(row.nbest))]
    return row
