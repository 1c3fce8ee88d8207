"""A judge's penalties for a rated set, which its job stores and the agreement table replays."""

from dataclasses import asdict, dataclass
from pathlib import Path

from spa_nmt.common.errors import check_version
from spa_nmt.common.files import read_json, write_json
from spa_nmt.documents.labels import Labels
from spa_nmt.review.findings import Languages
from spa_nmt.review.judges.base import Question, Trial

VERSION = 1


def questions_about(labels: Labels, languages: Languages) -> list[Question]:
    pairs = zip(labels.sources, labels.translations, strict=True)
    return [Question(source, translation, languages) for source, translation in pairs]


@dataclass(frozen=True)
class Rulings:
    judge: str
    penalties: list[float | None]  # of each row; None where there was no ruling
    failures: dict[str, int]  # how many rows had none, by the reason
    trial: Trial

    def save(self, path: Path) -> None:
        write_json(path, {"version": VERSION, **asdict(self), "trial": self.trial._asdict()})

    @classmethod
    def load(cls, path: Path) -> "Rulings":
        stored = read_json(path)
        check_version(str(path), stored.get("version"), VERSION)
        trial = Trial(**stored["trial"])
        return cls(stored["judge"], stored["penalties"], stored["failures"], trial)
