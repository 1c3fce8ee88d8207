"""Tries a judge on pairs whose answers are known, before its word counts.

A model wrote the pairs of trial.tsv, and labelled them.
"""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from spa_nmt.review.judges.base import MOST_PENALTY, NoRuling, Question, Ruling, Trial

PAIRS = Path(__file__).with_name("trial.tsv")
# Of the sound translations that a judge reads, it may condemn this share by default.
USUAL_ALLOWANCE = 1 / 6
_MINOR_PENALTY = 1.0


@cache
def trial_questions() -> dict[Question, bool]:
    """Returns each question, and whether its translation is sound."""
    _, *rows = (line.split("\t") for line in PAIRS.read_text(encoding="utf-8").splitlines())
    return {
        Question(source, translation, (source_lang, target_lang)): label == "sound"
        for label, source_lang, target_lang, source, translation in rows
    }


def with_trial(questions: Sequence[Question]) -> list[Question]:
    """Returns all that a new judge is asked for the sake of these, each once."""
    return list(dict.fromkeys([*trial_questions(), *questions]))


def trial_from(answers: Sequence[Ruling | NoRuling]) -> Trial:
    """Takes the answers to `trial_questions`, in their order."""
    trial = Trial([], [])
    for is_sound, answer in zip(trial_questions().values(), answers, strict=True):
        if isinstance(answer, Ruling):
            (trial.sound if is_sound else trial.wrong).append(answer.penalty)
    return trial


def excused_penalty(trial: Trial, allowance: float) -> float:
    """Returns the k-th highest of the n sound pairs' penalties, for k = allowance * (n + 1).

    Another sound pair like them exceeds it with a probability of at most k / (n + 1). Where k
    would be 0, it is 1.
    """
    if not trial.sound:
        return MOST_PENALTY
    rank = int(allowance * (len(trial.sound) + 1))
    return sorted(trial.sound, reverse=True)[min(max(rank, 1), len(trial.sound)) - 1]


def why_failed(trial: Trial) -> str | None:
    """A judge must set half of the wrong pairs above most sound ones, and above a minor error."""
    wrong_count = sum(not is_sound for is_sound in trial_questions().values())
    least = max(excused_penalty(trial, USUAL_ALLOWANCE), _MINOR_PENALTY)
    told_apart = sum(penalty > least for penalty in trial.wrong)
    if 2 * told_apart >= wrong_count:
        return None
    return f"it told only {told_apart} of {wrong_count} plainly wrong translations from sound ones"
