"""Noticing a change of text, on scores that are drawn with a known likeness of neighbours."""

import math
import pickle
from dataclasses import replace

import numpy as np
import pytest

from spa_nmt.uncertainty import change, usual_text
from spa_nmt.uncertainty.calibration import Calibration
from spa_nmt.uncertainty.change import ChangeWatch, Stretch
from spa_nmt.uncertainty.conformal import conformal_threshold
from spa_nmt.uncertainty.usual_text import UsualText, least_design_effect

pytestmark = pytest.mark.engine


def documents(rng, count, likeness=usual_text.LIKENESS, length=usual_text.DOCUMENT_LENGTH):
    """Standard normal scores. A new document begins at any sentence with the same chance."""
    document = np.cumsum(rng.random(count) > math.exp(-1 / length))
    shared = rng.normal(size=document[-1] + 1)[document]
    return math.sqrt(likeness) * shared + math.sqrt(1 - likeness) * rng.normal(size=count)


def another_year(rng, count):
    return documents(rng, count) + rng.normal(0, usual_text.COLLECTION_SPREAD)


def calibration_of(scores, rate=0.05):
    threshold = conformal_threshold(list(scores), rate)
    return Calibration({}, threshold, rate, len(scores), {}, None, False, held_out=scores)


def watched(calibration, scores):
    watch = ChangeWatch(calibration)
    for line, score in enumerate(scores, 1):
        watch.add(line, str(line), score)
    return watch


def change_in(calibration, scores):
    return watched(calibration, scores).result()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("count", [1, 2, 20, 300])
def test_the_design_effect_equals_the_sum_of_all_correlations(count):
    lags = np.abs(np.subtract.outer(np.arange(count), np.arange(count)))
    correlations = usual_text.LIKENESS * np.exp(-lags / usual_text.DOCUMENT_LENGTH)
    np.fill_diagonal(correlations, 1)
    assert least_design_effect(count) == pytest.approx(correlations.sum() / count)


@pytest.mark.parametrize("rate", [0.05, 0.2])
@pytest.mark.parametrize("count", [5, 60])
def test_the_rate_holds_for_skewed_scores_and_a_calibration_without_documents(rng, count, rate):
    changes = []
    for _ in range(20):
        calibration = calibration_of(np.exp(rng.normal(size=300)), rate)
        changes += [change_in(calibration, np.exp(another_year(rng, count))) for _ in range(25)]
    assert np.mean([found.is_unlike for found in changes]) == pytest.approx(rate, rel=0.4)


def test_a_long_text_seldom_has_a_false_stretch(rng):
    calibration = calibration_of(documents(rng, 1000))
    changes = [change_in(calibration, another_year(rng, 2000)) for _ in range(40)]
    assert sum(bool(found.stretches) for found in changes) <= 2


def test_longer_documents_in_the_calibrations_text_raise_the_bar(rng):
    usual = UsualText.of_scores(documents(rng, 20_000, likeness=0.7, length=200))
    assert usual.design_effect(32) == pytest.approx(1 + 0.7 * 31, rel=0.2)
    assert usual.design_effect(32) > 3 * least_design_effect(32)


def test_stretches_are_found_in_a_text_that_is_usual_as_a_whole(rng):
    scores = rng.normal(size=10_000)
    scores[2000:2400] += 5
    scores[2500:2520] += 5  # which the long one before it must not hide
    scores[-30:] += 5
    found = change_in(calibration_of(rng.normal(size=1000)), scores)
    ends = [end for stretch in found.stretches for end in stretch[:2]]
    assert ends == pytest.approx([2001, 2400, 2501, 2520, 9971, 10_000], abs=3)
    assert found.is_unlike is False and found.is_noticed


def test_one_wild_sentence_is_no_change_however_often_it_is_repeated(rng):
    watch = watched(calibration_of(rng.normal(size=1000)), [0.0] * 19)
    for line in range(20, 120):
        watch.add(line, "the same again", 1e9)
    found = watch.result()
    assert (found.sentences, found.is_unlike, found.stretches) == (20, False, ())


@pytest.mark.parametrize("count", [0, 4])
def test_too_short_a_text_is_not_judged(rng, count):
    found = change_in(calibration_of(rng.normal(size=100)), [9.0] * count)
    assert (found.is_unlike, found.is_noticed) == (None, False) and "fewer than 5" in found.unjudged


def test_a_calibration_without_its_scores_is_read_from_its_threshold(rng):
    whole = calibration_of(rng.normal(0, 0.6, 5000))
    stored = replace(whole, held_out=None)
    scores = rng.normal(0.5, 0.6, 30)
    p_value = change_in(whole, scores).p_value
    assert change_in(stored, scores).p_value == pytest.approx(p_value, rel=0.3)
    assert "calibrate again" in change_in(replace(stored, false_alarm_rate=0.6), scores).unjudged


def test_the_state_does_not_grow_with_the_text_and_keeps_the_strongest(rng, monkeypatch):
    monkeypatch.setattr(change, "REMEMBERED_SENTENCES", 50)
    monkeypatch.setattr(change, "MOST_STRETCHES", 3)
    calibration = calibration_of(rng.normal(size=100))
    start = [9.0] * 40 + [-9.0] * 10
    short, long = (watched(calibration, start + ([9.0] * 8 + [-9.0] * 8) * n) for n in (20, 400))
    assert len(pickle.dumps(long)) < len(pickle.dumps(short)) + 100
    assert long.result().stretches[0] == Stretch(1, 40, 40)
