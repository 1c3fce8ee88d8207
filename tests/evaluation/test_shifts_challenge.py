import random

import numpy as np
import pytest
from nltk.translate.gleu_score import sentence_gleu

from spa_nmt.evaluation.shifts_challenge import f1_figures, gleu, retention_auc

pytestmark = pytest.mark.driver


def test_gleu_equals_nltks():
    rng = random.Random(0)
    for _ in range(300):
        translation, reference = (rng.choices("aAbc.", k=rng.randrange(9)) for _ in range(2))
        assert gleu(" ".join(translation), " ".join(reference)) == pytest.approx(
            100 * sentence_gleu([reference], translation)
        )


def test_the_retention_area_shares_the_error_of_ties():
    errors, doubt = np.array([90.0, 10, 30, 20]), np.array([3, 1, 1, 2])
    assert retention_auc(errors, doubt) == pytest.approx(np.mean([0, 20, 40, 60, 150]) / 4)


def test_f1_figures_equal_the_curve_written_out():
    rng = np.random.default_rng(0)
    errors = rng.uniform(0, 100, 50)
    doubt, curve = rng.normal(errors, 30), [0.0]
    for k in range(1, 51):
        hits = (errors[np.argsort(doubt)[:k]] <= 60).sum()
        curve.append(2 / (k / hits + (errors <= 60).sum() / hits) if hits else 0.0)
    assert f1_figures(errors, doubt) == pytest.approx(
        (np.trapezoid(curve, np.arange(51) / 51), curve[48])
    )
