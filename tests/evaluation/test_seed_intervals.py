"""Intervals over seeds and sentences. With `-s`, the simulation prints the figures of the docs."""

import numpy as np
import pytest
from scipy import stats

from spa_nmt.evaluation import bootstrap
from spa_nmt.evaluation.detection import resampled_auroc
from spa_nmt.evaluation.seeds import PERCENT, UNLIMITED, Statistic
from spa_nmt.evaluation.student_t import critical_value

pytestmark = pytest.mark.engine

SENTENCES = 60
TRIALS = 500
COUNTS = [bootstrap.resample_counts(SENTENCES, 200, stream) for stream in (0, 1)]


def exact(values, lineage=""):
    """Returns a statistic that differs by seed, and not with the sentences."""
    return Statistic.of(np.repeat(np.array(values)[:, None], 2001, 1), UNLIMITED, lineage)


@pytest.mark.parametrize("freedom", [1, 2, 3, 4, 5, 9, 30])
@pytest.mark.parametrize("error_rate", [0.002, 0.05, 0.7])
def test_critical_values_equal_scipys(freedom, error_rate):
    expected = stats.t.isf(error_rate / 2, freedom)
    assert critical_value(error_rate, freedom) == pytest.approx(expected, rel=1e-6)


def test_one_seed_has_exactly_the_bootstraps_interval_and_p_value():
    first, second = np.random.default_rng(0).normal([[50], [49]], 2, (2, 1001))
    own = Statistic.of([first], PERCENT)
    lead = own - Statistic.of([second], PERCENT, "another lineage")
    assert own.interval() == bootstrap.interval(first) and own.two_std is None
    assert lead.interval() == bootstrap.interval(first - second)
    assert lead.p_value() == bootstrap.p_value(first - second)


def test_two_seeds_far_apart_lie_within_their_interval_and_that_within_its_limits():
    by_seed = np.array([[87.1], [74.8]]) + np.random.default_rng(0).normal(0, 2.7, 1001)
    by_seed[:, 0] = 87.1, 74.8
    low, high = Statistic.of(by_seed, PERCENT).interval()
    assert 0 <= low < 74.8 and high == 100


def test_without_luck_in_the_sentences_it_is_the_paired_t_test():
    first, second = [26.1, 27.3, 25.2, 26.6], [25.7, 26.7, 25.1, 26.1]
    lead = exact(first) - exact(second)
    expected = stats.ttest_rel(first, second)
    assert lead.interval() == pytest.approx(tuple(expected.confidence_interval()))
    assert lead.p_value() == pytest.approx(expected.pvalue, rel=1e-5)
    assert lead.by_seed == pytest.approx(np.subtract(first, second))


def test_systems_of_other_lineages_are_not_paired_by_seed():
    first = exact([26.1, 27.3, 25.2])
    leads = [first - exact(order, "blocks") for order in ([25.9, 27.0, 25.1], [27.0, 25.1, 25.9])]
    assert leads[0].interval() == pytest.approx(leads[1].interval())
    assert leads[0].p_value() > 0.5 and leads[0].by_seed == []
    assert (first - exact([26.0])).by_seed == pytest.approx([0.1, 1.3, -0.8])


@pytest.mark.parametrize("seed", range(20))
def test_the_p_value_is_under_5_percent_just_where_the_interval_leaves_out_0(seed):
    rng = np.random.default_rng(seed)
    by_seed = rng.normal(2.5, 0.5, (3, 1)) + rng.normal(0, 0.7, 1001)
    lead = Statistic.of(by_seed, UNLIMITED)
    assert (lead.p_value() < 0.05) == (lead.interval()[0] > 0)


def simulated_auroc(rng, difficulty, separations, lineage=""):
    """Half of a score's variance is its sentence's `difficulty`, and half is each seed's own."""
    by_seed = []
    for separation in separations:
        inside, outside = (difficulty + rng.normal(size=difficulty.shape)) / np.sqrt(2)
        by_seed.append(resampled_auroc(inside, outside + separation, *COUNTS))
    return Statistic.of(by_seed, PERCENT, lineage)


@pytest.mark.parametrize("luck", [0.05, 0.5])
@pytest.mark.parametrize("seeds", [2, 3, 5])
def test_intervals_cover_a_known_truth(seeds, luck):
    """Each seed parts the two sets by 1, give or take `luck`, so all systems are equally good."""
    rng = np.random.default_rng(seeds)
    true_auroc = 100 * stats.norm.cdf(1 / np.sqrt(2 + luck**2))
    covered = []
    for _ in range(TRIALS):
        difficulty = rng.normal(size=(2, SENTENCES))
        inherited, own, siblings, strangers = rng.normal(0, luck, (4, seeds))
        system = simulated_auroc(rng, difficulty, 1 + (inherited + own) / np.sqrt(2))
        sibling = simulated_auroc(rng, difficulty, 1 + (inherited + siblings) / np.sqrt(2))
        stranger = simulated_auroc(rng, difficulty, 1 + strangers, "another lineage")
        intervals_and_truths = [
            (system.interval(), true_auroc),
            ((system - sibling).interval(), 0),
            ((system - stranger).interval(), 0),
            (bootstrap.interval(system.resampled), true_auroc),
        ]
        covered.append([low <= truth <= high for (low, high), truth in intervals_and_truths])
    mean, paired, unpaired, of_sentences_alone = np.mean(covered, 0)
    print(f"\n{seeds=} {luck=}: {mean=:.1%} {paired=:.1%} {unpaired=:.1%}")
    print(f"{of_sentences_alone=:.1%}")
    assert min(mean, paired, unpaired) >= 0.94
    if luck == 0.5:
        assert of_sentences_alone < 0.85
        assert mean < 0.995  # which an interval that is merely wide would exceed
