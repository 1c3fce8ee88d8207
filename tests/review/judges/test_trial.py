"""The trial that a judge must pass, and the false alarms that it is then allowed."""

import random
from pathlib import Path

import numpy as np
import pytest

from dictated_judge import LANGUAGES, Dictated, always, codes, judged, pages, signals
from spa_nmt import Reviewer, SpaError
from spa_nmt.documents.labels import Labels
from spa_nmt.review.judges.base import NoRuling, Ruling, Trial
from spa_nmt.review.judges.trial import excused_penalty, trial_questions
from spa_nmt.segments.segment import Segment
from stand_in_judge import IS_SOUND_IN_TRIAL, cases_sent, ruling
from stand_in_server import Answer, chat

pytestmark = pytest.mark.deployed


@pytest.fixture
def trial_is_passed():
    """No judge here has passed it beforehand."""


def is_wrong(question):
    return "Sparen" in question.translation or not IS_SOUND_IN_TRIAL.get(question.translation, True)


def test_the_checks_find_nothing_in_its_sound_pairs():
    reviewer = Reviewer(meaning=False)
    sound = [question for question, is_sound in trial_questions().items() if is_sound]
    assert (len(sound), len(trial_questions())) == (30, 40)
    for source, translation, languages, *_ in sound:
        assert not reviewer.check(Segment(source), Segment(translation), languages), source


@pytest.mark.parametrize(("allowance", "rank"), [(1 / 6, 5), (0.05, 1), (0.001, 1)])
def test_another_sound_pair_exceeds_the_excused_penalty_as_often_as_its_rank_says(allowance, rank):
    draws = np.random.default_rng(0).exponential(3, (4000, 31))
    exceeds = [new > excused_penalty(Trial(sound, []), allowance) for new, *sound in draws]
    assert np.mean(exceeds) == pytest.approx(rank / 31, abs=0.015)


@pytest.mark.parametrize(
    "answer",
    [
        lambda question: Ruling(0),
        lambda question: Ruling(25),
        lambda question: Ruling(float(is_wrong(question))),
        lambda question: Ruling(random.Random(question.source).choice([0, 1, 5, 10, 25])),
        lambda question: NoRuling("it slept"),
        lambda question: Ruling(25) if is_wrong(question) else NoRuling("it slept"),
    ],
    ids=["lenient", "harsh", "mild", "erratic", "silent", "silent on the sound"],
)
def test_a_judge_that_cannot_tell_wrong_from_sound_is_refused_and_gets_no_text(answer):
    judge = Dictated(answer)
    reviewer = Reviewer(meaning=False, judge=judge)
    for _ in range(2):
        with pytest.raises(SpaError, match="dictated cannot serve as a judge: it told only"):
            reviewer.review(["Save"], ["Sparen"], *LANGUAGES)
    assert judge.asked == list(trial_questions())


def test_a_judge_that_finds_fault_with_everything_marks_only_what_it_finds_worse():
    judge = Dictated(lambda question: Ruling(15 if is_wrong(question) else 5))
    pairs = [("Save", "Sparen"), *pages(20)]
    for surprisals in (np.geomspace(0.01, 12, 21), [None] * 21):
        own_marks = [verdict.needs_review for verdict in judged(pairs, surprisals)]
        verdicts = judged(pairs, surprisals, judge=judge, judge_share=1)
        assert [verdict.needs_review for verdict in verdicts] == [True, *own_marks[1:]]
    assert len(judge.asked) == 40 + 2 * 21


@pytest.mark.parametrize("rate", [0.05, 0.15])
def test_a_noisy_judge_keeps_to_the_false_alarm_rate(rate):
    """Left to itself, it would mark four in ten of the sound rows."""
    rng = random.Random(0)
    shares = []
    for _ in range(15):
        judge = Dictated(lambda question: Ruling(20 * is_wrong(question) + rng.expovariate(0.2)))
        settings = {"judge": judge, "judge_share": 1, "false_alarm_rate": rate}
        verdicts = judged(pages(40), [0.5] * 40, **settings)
        shares += ["judge_doubts" in codes(verdict) for verdict in verdicts]
    assert np.mean(shares) <= rate


def test_labels_take_its_place_and_nothing_to_ask_needs_none(tmp_path):
    judge = always(0)
    judged(pages(1), [0.01], judge=judge)
    assert not judge.asked
    pairs = pages(60)
    surprisals = np.linspace(0.5, 6, 60)
    labels = Labels(*map(list, zip(*pairs, strict=True)), [1.0] * 40 + [0.0] * 20)
    reviewer = Reviewer(meaning=False, judge=judge)
    reviewer.adapt(labels, LANGUAGES, tmp_path / "head", 0.5, list(map(signals, surprisals)))
    assert judged(pairs, surprisals, judge=judge, head=tmp_path / "head")[-1].needs_review
    assert not set(judge.asked) & set(trial_questions())


def test_a_review_pays_for_it_once_and_a_poor_server_ends_the_run(spa, server):
    Path("de.csv").write_text("en,de\nSave,Sparen\n")
    review = ("review", "de.csv", "--no-meaning", "--judge", server.url, "--judge-model")
    assert "the judge sees a major" in spa(*review, "m")[1]
    assert len(server.requests) == 1 + 40 + 1
    server.requests.clear()
    assert "the judge sees a major" in spa(*review, "m")[1] and len(server.requests) == 1

    server.answer = lambda request: Answer(200, chat(ruling()))
    status, _, messages = spa(*review, "lenient")
    assert status == 1 and "told only 0 of 10" in messages and not cases_sent(server)
