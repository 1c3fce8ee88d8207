"""Which rows a judge reads, and what its penalty does to their verdicts."""

import math
import random
from functools import partial

import numpy as np
import pytest

from dictated_judge import LANGUAGES, Dictated, always, codes, judged, pages, signals
from spa_nmt import Finding, Reviewer, SpaError
from spa_nmt.documents.labels import Labels
from spa_nmt.review.head import SHIPPED, Head
from spa_nmt.review.judges.base import NoRuling, Ruling
from spa_nmt.review.judges.joining import joined_risk, rescaled
from spa_nmt.review.shares import PROSE_SHARES, share_at_length
from spa_nmt.review.summary import Summary

pytestmark = pytest.mark.deployed

SOUND = Head.load(SHIPPED).scales["signals"].sound
PAIR = ("Save the page", "Seite speichern")


def are_read(verdicts):
    return [verdict.judge_penalty is not None for verdict in verdicts]


@pytest.mark.parametrize(
    ("settings", "sound_share"),
    [({"judge_share": 0.4}, 0.4), ({}, 0.3), ({"false_alarm_rate": 0.01}, 0.06)],
)
def test_of_a_good_file_it_reads_what_few_sound_rows_are_as_risky_as(settings, sound_share):
    surprisals = [*np.geomspace(0.01, 12, 40), *[0.01] * 60]
    alone = judged(pages(100), surprisals)
    verdicts = judged(pages(100), surprisals, judge=always(1), **settings)
    expected = [verdict.risk > SOUND.threshold(sound_share) for verdict in alone]
    assert 0 < sum(expected) < 40 and are_read(verdicts) == expected
    for own, verdict, is_asked in zip(alone, verdicts, expected, strict=True):
        assert verdict.risk_without_judge == own.risk if is_asked else verdict == own


@pytest.mark.parametrize(
    ("share", "rows", "paid"),
    [(0.3, 100, 30), (0.07, 100, 7), (0.3, 1, 1), (0, 9, 0), (None, 100, 50), (None, 20, 20)],
)
def test_of_a_bad_file_it_reads_only_its_share_and_the_worst(share, rows, paid):
    surprisals = random.Random(0).sample(list(np.linspace(6, 12, 100)), rows)
    risks = [verdict.risk for verdict in judged(pages(rows), surprisals)]
    judge = always(0)
    verdicts = judged(pages(rows), surprisals, judge=judge, judge_share=share)
    assert len(judge.asked) == paid
    assert are_read(verdicts) == [risk in sorted(risks)[rows - paid :] for risk in risks]


def test_a_repeated_row_takes_one_place_in_the_share_and_an_unranked_one_none():
    judge = always(0)
    surprisals = [12] * 5 + [9, 8, 7, 6, 5] + [None] * 10
    verdicts = judged([PAIR] * 5 + pages(15), surprisals, judge=judge, judge_share=0.2)
    assert are_read(verdicts) == [True] * 6 + [False] * 4 + [True] * 10
    assert len(judge.asked) == 2 + 10


def test_a_share_is_of_sound_translations_of_the_same_length():
    head = Head.load(SHIPPED)
    sound = head.scales["meaning"].sound
    share_at = partial(share_at_length, sound, head.prose_levels)
    assert share_at(sound.threshold(0.3), words=2) == pytest.approx(0.3)
    assert share_at(head.prose_levels[PROSE_SHARES.index(0.3)], words=30) == pytest.approx(0.3)
    for words in (1, 7, 30):
        shares = [share_at(risk, words) for risk in np.linspace(0, 1, 50)]
        assert shares == sorted(shares, reverse=True) and (shares[0], shares[-1]) == (1, 0)


def test_within_the_share_a_verdict_is_the_same_alone_and_among_any_neighbours():
    rng = random.Random(0)
    pairs = pages(20)
    surprisals = [rng.uniform(0, 8) for _ in pairs]
    penalties = {source: rng.choice([0, 1, 5, 25]) for source, _ in pairs}
    judge = Dictated(lambda question: Ruling(penalties[question.source]))
    together = judged(pairs, surprisals, judge=judge)
    assert {verdict.needs_review for verdict in together} == {True, False}
    for pair, surprisal, verdict in zip(pairs, surprisals, together, strict=True):
        assert judged([pair], [surprisal], judge=judge) == [verdict]


def test_the_join_has_its_closed_form():
    mixed = 0.7 * (1 - math.exp(-5 / 3.5)) + 0.3 * 0.25
    assert joined_risk(0.2, 5, threshold=0.4) == pytest.approx(0.4 + 0.6 * (2 * mixed - 1))
    assert joined_risk(1, 0, threshold=0.4) == pytest.approx(0.24)
    assert [rescaled(value, 0, 0.4) for value in (0, 0.5, 1)] == pytest.approx([0, 0.7, 1])


@pytest.mark.parametrize("threshold", [0.05, 0.43, 0.9])
def test_the_risk_rises_with_both_opinions_and_one_major_error_marks_any_row(threshold):
    grid = np.array(
        [[joined_risk(own, cost, threshold) for cost in range(26)] for own in np.linspace(0, 1, 9)]
    )
    assert (np.diff(grid, axis=0) > 0).all() and (np.diff(grid, axis=1) > 0).all()
    assert grid.min() >= 0 and grid.max() <= 1
    assert (grid[:, 5] > threshold).all() and (grid[:, 1] < threshold).all()


@pytest.mark.parametrize("penalties", [[0], [0, 1, 2, 5, 25]], ids=["lenient", "erratic"])
def test_no_ruling_lifts_a_doubt_of_ours_or_lowers_the_risk_of_an_unmarked_row(penalties):
    rng = random.Random(0)
    pairs = [*pages(60), ("Delete 5 pages", "17 Seiten löschen")]
    surprisals = np.geomspace(0.01, 12, 61)
    judge = Dictated(lambda question: Ruling(rng.choice(penalties)))
    alone = judged(pairs, surprisals)
    verdicts = judged(pairs, surprisals, judge=judge, judge_share=1)
    assert {"model_doubts", "number_changed"} <= {code for own in alone for code in codes(own)}
    for own, verdict in zip(alone, verdicts, strict=True):
        assert set(codes(own)) <= set(codes(verdict))
        assert verdict.needs_review == (verdict.risk > SOUND.threshold(0.85 * 0.05))
        assert verdict.needs_review if own.needs_review else verdict.risk >= own.risk


def test_a_marked_row_that_the_judge_clears_ranks_after_one_that_it_condemns():
    judge = Dictated(lambda question: Ruling(5 * ("0" in question.source)))
    condemned, cleared = judged(pages(2), [0.01, 12], judge=judge, judge_share=1)
    assert cleared.needs_review and cleared.risk < condemned.risk


def test_a_penalty_without_words_is_a_doubt_and_an_ignored_code_is_not_given():
    (verdict,) = judged([PAIR], [0.01], judge=always(9), judge_share=1)
    assert verdict.needs_review and codes(verdict) == ["judge_doubts"]
    assert not verdict.findings[0].is_error
    judge = always(6, Finding("judge_major", "a"), Finding("judge_minor", "b"))
    (verdict,) = judged([PAIR], [0.01], judge=judge, judge_share=1, ignore=["judge_minor"])
    assert codes(verdict) == ["judge_major"]


def test_what_no_ruling_could_change_is_not_asked_and_a_repeat_is_asked_once():
    judge = always(0)
    pairs = [("Hello {name}", "Hallo {Name}"), ("Berlin", "Berlin"), ("Save", ""), PAIR, PAIR]
    verdicts = judged(pairs, [9] * 5, judge=judge, judge_share=1)
    assert verdicts[0].findings[0].is_error
    assert [question[:2] for question in judge.asked] == [PAIR]
    assert verdicts[3].judge_penalty == verdicts[4].judge_penalty == 0


def test_a_row_that_we_cannot_rank_is_judged_only_by_a_ruling():
    def review(judge):
        return Reviewer(meaning=False, judge=judge).review(PAIR[:1], PAIR[1:], *LANGUAGES)[0]

    passed = review(always(0))
    assert (passed.unjudged, passed.needs_review) == (None, False) and passed.risk < 0.5
    assert review(always(5)).needs_review
    failed = review(Dictated(lambda question: NoRuling("it slept")))
    assert failed.risk is None and failed.unjudged


def test_without_a_ruling_our_own_verdict_stands_and_is_counted():
    alone = judged([PAIR], [12])
    verdicts = judged([PAIR], [12], judge=Dictated(lambda question: NoRuling("it slept")))
    assert verdicts[0].to_dict() == alone[0].to_dict() and verdicts[0].needs_review
    summary = Summary.of(verdicts)
    assert "The judge ruled on 0 of 1." in str(summary)
    assert "Warning: 1 without the judge's ruling, since it slept." in summary.warnings()


@pytest.mark.parametrize("share", [-0.1, 30, math.nan])
def test_a_share_that_is_none_is_refused(share):
    with pytest.raises(SpaError, match="from 0 to 1"):
        Reviewer(meaning=False, judge=always(0), judge_share=share)


def test_a_models_name_is_not_taken_for_an_address():
    with pytest.raises(SpaError, match="MetricX"):
        Reviewer(meaning=False, judge="google/metricx-24-hybrid-large-v2p6")


def test_labels_adapt_the_join_to_a_harsh_judge_and_to_no_other(tmp_path):
    """This judge finds a major error in every sound translation, and three in a wrong one."""
    rng = random.Random(0)
    pairs = pages(120)
    is_wrong = {source: place % 3 == 0 for place, (source, _) in enumerate(pairs)}
    surprisals = [rng.uniform(0.5, 3) for _ in pairs]

    def harsh(name="harsh"):
        return Dictated(lambda question: Ruling(15 if is_wrong[question.source] else 5), name)

    def marked(**settings):
        verdicts = judged(pairs, surprisals, judge_share=1, **settings)
        flags = np.array([verdict.needs_review for verdict in verdicts])
        wrong = np.array(list(is_wrong.values()))
        return flags[wrong].mean(), flags[~wrong].mean()

    def adapt(path, **settings):
        quality = [0.0 if wrong else 1.0 for wrong in is_wrong.values()]
        labels = Labels(*map(list, zip(*pairs, strict=True)), quality)
        figures = list(map(signals, surprisals))
        return Reviewer(meaning=False, **settings).adapt(labels, LANGUAGES, path, 0.5, figures)

    head = tmp_path / "head"
    assert adapt(head, judge=harsh())[1] > 0.95
    assert marked(judge=harsh()) == marked(judge=harsh("other"), head=head) == (1, 1)
    caught, false_alarms = marked(judge=harsh(), head=head)
    assert caught == 1 and false_alarms < 0.15

    doubted = [PAIR, ("Delete 5 pages", "17 Seiten löschen")]
    assert all(verdict.needs_review for verdict in judged(doubted, [12, 12], head=head))
    clearing = Dictated(lambda question: Ruling(0), "harsh")
    cleared, changed = judged(doubted, [12, 12], head=head, judge=clearing)
    assert not cleared.needs_review and codes(changed) == ["number_changed"]

    adapt(tmp_path / "plain")
    plain = judged(pairs, surprisals, head=tmp_path / "plain")
    assert judged(pairs, surprisals, head=head) == plain
    adapt(head, head=head)
    assert not Head.load(head).joins
