"""What every kind of file offers: its units, and ways to fill and mark them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from spa_nmt.segments.masking import Segment
from spa_nmt.translate.rows import Row

TOOL = "spa-nmt"


@dataclass
class Unit:
    """A string to translate. Each form of a plural is one."""

    id: str
    source: Segment
    translation: str  # empty if it has none
    place: Any  # the document's own
    group: int  # units of one group share their mark

    @property
    def given(self) -> Segment:
        return self.source._replace(text=self.translation)


@dataclass(frozen=True)
class Review:
    needed: bool
    reasons: tuple[str, ...] = ()
    error_score: float | None = None
    quality: float | None = None

    @classmethod
    def of(cls, rows: list[Row]) -> "Review":
        worst, reasons = (
            max(rows, key=lambda row: row.doubt),
            (own for row in rows for own in row.review_reasons),
        )
        return cls(
            any(row.needs_review for row in rows),
            (*dict.fromkeys(reasons),),
            worst.error_score,
            worst.quality,
        )

    @property
    def note(self) -> str:
        """One line, or nothing for a unit without reasons."""
        figures = [
            f"{name} {value:.2f}"
            for name in ("error_score", "quality")
            if (value := getattr(self, name)) is not None
        ]
        text = "; ".join([*self.reasons, *figures]) if self.reasons else ""
        return "".join(letter if letter.isprintable() else " " for letter in text)


class Document(ABC):
    units: list[Unit]
    declared: tuple[str | None, str | None] = (None, None)  # the languages that the file names

    @abstractmethod
    def fill(self, unit: Unit, translation: str) -> None: ...

    @abstractmethod
    def mark(self, unit: Unit, review: Review, machine: bool) -> None:
        """The unit's group. `machine` says that we made its translation; another's mark is never cleared."""

    def clear(self, unit: Unit) -> None:
        """For a translation that a person has corrected."""
        self.mark(unit, Review(False), True)

    def declare(self, language: str) -> None:  # noqa: B027
        """Names the target language, where the format has a place for it."""

    @abstractmethod
    def to_bytes(self) -> bytes: ...
