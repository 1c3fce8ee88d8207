"""What a judge is asked, and what it answers."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Sequence
from typing import Any, NamedTuple

from spa_nmt.review.findings import Finding, Languages

MOST_PENALTY = 25.0
_BYTES_IN_A_TOKEN = 4  # about that in English; other scripts have longer letters and shorter tokens


def rough_token_count(texts: Iterable[str]) -> int:
    return sum(len(text.encode(errors="replace")) for text in texts) // _BYTES_IN_A_TOKEN


class Question(NamedTuple):
    """One translation, with all that its file and the glossary say about it."""

    source: str
    translation: str
    languages: Languages
    notes: tuple[str, ...] = ()  # its context and its comments
    number: int | None = None  # a count that this plural form is used for
    terms: tuple[str, ...] = ()  # a sentence on each of the source's terms


class Ruling(NamedTuple):
    """The penalty is MQM's: a minor error counts 1 and a major one 5, up to `MOST_PENALTY`."""

    penalty: float
    findings: tuple[Finding, ...] = ()

    def to_json(self) -> list[Any]:
        return [self.penalty, list(map(vars, self.findings))]

    @classmethod
    def from_json(cls, stored: list[Any]) -> "Ruling":
        penalty, findings = stored
        return cls(penalty, tuple(map(Finding.from_vars, findings)))


class NoRuling(NamedTuple):
    """The judge was asked, and could not rule."""

    reason: str  # it follows "since"


class Trial(NamedTuple):
    """A judge's penalties for pairs that are known to be sound or wrong, where it gave any."""

    sound: list[float]
    wrong: list[float]


Answers = Generator[tuple[Question, Ruling | NoRuling], None, None]


class Judge(ABC):
    """A model that gives a pair an MQM penalty, and perhaps findings. Threads may share it."""

    name: str  # under which a head keeps the join that was adapted to it
    trial: Trial | None = None  # once it has had one

    @property
    def identity(self) -> list[str]:
        """All that decides a ruling, apart from its question and our own code."""
        return [self.name]

    def announcement(self, questions: Sequence[Question]) -> str:
        """Returns the sentence that tells the user what is about to be asked, if that costs."""
        return f"Translations for {self.name} to judge: {len(questions):,}."

    @abstractmethod
    def rule(self, questions: Sequence[Question]) -> Answers:
        """Yields each question with its answer as soon as it has one, in any order.

        One question's answer must not depend on the others.
        """
