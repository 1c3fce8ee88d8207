"""A judge whose penalties were stored earlier."""

from collections.abc import Mapping, Sequence

from spa_nmt.review.judges.base import Answers, Judge, NoRuling, Question, Ruling, Trial

_NOT_STORED = NoRuling("none is stored")


class StoredJudge(Judge):
    """penalties: by source and translation. None stands for a pair that got no ruling."""

    def __init__(
        self, name: str, penalties: Mapping[tuple[str, str], float | None], trial: Trial
    ) -> None:
        self.name = name
        self.trial = trial
        self._penalties = penalties

    def announcement(self, questions: Sequence[Question]) -> str:
        return ""

    def rule(self, questions: Sequence[Question]) -> Answers:
        for question in questions:
            penalty = self._penalties[question.source, question.translation]
            yield question, _NOT_STORED if penalty is None else Ruling(penalty)
