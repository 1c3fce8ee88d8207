import subprocess
import sys

import numpy as np
import pytest
from sacrebleu import corpus_bleu
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score, roc_curve

import toy
from spa_nmt.evaluation.bleu import Bleu, cross_bleu
from spa_nmt.evaluation.bootstrap import (
    interval,
    p_value,
    resample_counts,
    resampled_rank_correlation,
    two_std,
)
from spa_nmt.evaluation.detection import auroc, fpr_at_95_tpr, match_lengths, resampled_auroc
from spa_nmt.evaluation.retention import rejection_ratio, resampled_area, retention_curve

pytestmark = pytest.mark.engine

REFERENCES, TRANSLATIONS, OTHERS = (
    [target for _, target in toy.pairs(40, seed)] for seed in range(3)
)


@pytest.mark.parametrize("seed", range(5))
def test_detection_equals_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    inside = rng.integers(0, 12, 70)  # with many ties
    outside = rng.integers(seed - 2, 10 + seed, 40)
    labels, scores = [0] * 70 + [1] * 40, np.concatenate([inside, outside])
    assert auroc(inside, outside) == pytest.approx(100 * roc_auc_score(labels, scores))
    false, true, _ = roc_curve(labels, scores, drop_intermediate=False)
    assert fpr_at_95_tpr(inside, outside) == pytest.approx(100 * false[true >= 0.95][0])
    counts = resample_counts(70, 3), resample_counts(40, 3, 1)
    expected = [100 * roc_auc_score(labels, scores, sample_weight=row) for row in np.hstack(counts)]
    np.testing.assert_allclose(resampled_auroc(inside, outside, *counts), expected)


def test_bleu_equals_the_sacrebleu_command(tmp_path):
    toy.write_lines(tmp_path / "ref", REFERENCES)
    toy.write_lines(tmp_path / "hyp", TRANSLATIONS)
    command = [sys.executable, "-m", "sacrebleu", "ref", "-i", "hyp", "-w", "4", "-f", "text"]
    printed = subprocess.run(
        command, cwd=tmp_path, capture_output=True, text=True, check=True
    ).stdout
    bleu = Bleu("de", REFERENCES)
    assert printed.startswith(f"BLEU|{bleu.signature} = {bleu.score(TRANSLATIONS):.4f} ")


def test_references_in_the_wrong_nesting_are_refused():
    with pytest.raises(TypeError):
        Bleu("de", [REFERENCES])
    with pytest.raises(ValueError, match="39 translations for 40"):
        Bleu("de", REFERENCES).score(TRANSLATIONS[1:])


def test_cross_bleu_is_the_mean_over_ordered_pairs():
    members = [REFERENCES, TRANSLATIONS, OTHERS]
    expected = np.mean([corpus_bleu(a, [b]).score for a in members for b in members if a is not b])
    assert cross_bleu("de", members) == pytest.approx(expected)


def test_a_retention_curve_is_the_bleu_of_the_most_certain():
    curve = retention_curve(Bleu("de", REFERENCES).statistics(TRANSLATIONS), -np.arange(40.0))
    assert curve[4] == pytest.approx(corpus_bleu(TRANSLATIONS[30:], [REFERENCES[30:]]).score)
    assert curve[-1] == pytest.approx(corpus_bleu(TRANSLATIONS, [REFERENCES]).score)


def test_the_rejection_ratio_by_hand():
    quality = np.array([30.0, 20, 10])
    assert rejection_ratio(quality, np.array([0, 1, 2])) == 1
    assert rejection_ratio(quality, np.array([2, 1, 0])) == -1
    assert rejection_ratio(quality, np.array([1, 0, 2])) == 0.5
    assert rejection_ratio(np.ones(3), quality) is None


def test_matched_sets_cannot_be_told_apart_by_length():
    rng = np.random.default_rng(0)
    inside, outside = rng.integers(3, 15, 300), rng.integers(8, 30, 200)
    left, right = match_lengths(inside.tolist(), outside.tolist())
    assert len(set(right)) == len(right) > 40
    assert auroc(inside[left], outside[right]) == 50


def test_the_bootstrap_interval_of_a_mean_is_the_normal_one():
    values = np.random.default_rng(0).normal(size=400)
    means = resample_counts(400, 2000) @ values / 400
    low, high = interval(means)
    assert high - low == pytest.approx(2 * 1.96 * values.std() / 20, rel=0.08)
    assert p_value(np.full_like(means, 0.01)) < 0.002
    assert p_value(means - means) == 1


def test_two_std():
    assert two_std([1.0, 3.0]) == pytest.approx(2 * 2**0.5)
    assert two_std([1.0]) is None


@pytest.mark.parametrize("seed", range(3))
def test_rank_correlation_equals_scipy(seed):
    first, noise = np.random.default_rng(seed).integers(0, 9, (2, 50))
    second, counts = first + noise, resample_counts(50, 4)
    expected = [
        spearmanr(*(np.repeat(x, row.astype(int)) for x in (first, second)))[0] for row in counts
    ]
    np.testing.assert_allclose(resampled_rank_correlation(first, second, counts), expected)


def test_the_area_of_a_resample_is_that_of_its_sentences():
    statistics = Bleu("de", REFERENCES).statistics(REFERENCES[:20] + OTHERS[20:])
    doubt = np.arange(40.0)
    areas = resampled_area(statistics, doubt, np.array([[1] * 40, [2] * 20 + [0] * 20]))
    assert areas == pytest.approx([retention_curve(statistics, doubt).mean(), 100])
    assert areas[0] < 95
