"""The cut, which works from counts, against plain versions that sort every pair."""

import random
from collections import Counter
from itertools import product

import pytest

from spa_nmt.corpora import cutting
from spa_nmt.corpora.cutting import LEAST_WORDS, LEVELS, Cut

pytestmark = pytest.mark.driver

THRESHOLD = 0.5


def dropped(pairs, decide):
    """A pair is its class of lengths, its level and whether it has a plain fault."""
    cells = [
        (cutting.group_of(LEAST_WORDS[length], fault), level) for length, level, fault in pairs
    ]
    census = cutting.empty_census()
    for cell in cells:
        census[cell] += 1
    cut = Cut(census, decide(census))
    return [cut.drops(*cell) for cell in cells]


def dropped_to_keep(pairs, count):
    return dropped(pairs, lambda census: cutting.drops_to_keep(census, count, THRESHOLD))


def kept_by_length(pairs, drops):
    return Counter(pair[0] for pair, is_dropped in zip(pairs, drops, strict=True) if not is_dropped)


@pytest.mark.parametrize("seed", range(25))
def test_exactly_so_many_are_kept_and_they_are_the_best_of_their_length(seed):
    rng = random.Random(seed)
    levels = [0, LEVELS, *rng.sample(range(LEVELS), rng.choice([1, 5, 200]))]
    pairs = [(rng.randrange(4), rng.choice(levels), rng.random() < 0.1) for _ in range(200)]
    count = rng.choice([0, 1, 200, rng.randrange(200), rng.randrange(200)])
    drops = dropped_to_keep(pairs, count)
    assert drops.count(False) == count
    for group in product(range(4), (False, True)):
        fates = {True: [LEVELS], False: [0]}
        for (length, level, has_fault), is_dropped in zip(pairs, drops, strict=True):
            if (length, has_fault) == group:
                fates[is_dropped].append(level)
        assert max(fates[False]) <= min(fates[True])


def test_sound_pairs_keep_their_mix_of_lengths_though_the_short_ones_look_worst():
    pairs = [(0, 3000 + step, False) for step in range(200)]
    pairs += [(5, step, False) for step in range(800)]
    assert kept_by_length(pairs, dropped_to_keep(pairs, 800)) == {0: 160, 5: 640}


def test_marked_pairs_go_first_and_the_worst_of_them_whatever_their_length():
    rng = random.Random(0)
    levels = [*rng.sample(range(5001, LEVELS), 300), *rng.sample(range(5000), 700)]
    pairs = [(rng.randrange(3), level, False) for level in levels]
    for count in (900, 700):
        least_dropped = sorted(levels)[count]
        assert dropped_to_keep(pairs, count) == [level >= least_dropped for level in levels]


@pytest.mark.parametrize(("has_fault", "short_ones_kept"), [(False, 40), (True, 0)])
def test_only_plain_faults_can_cost_a_length_all_its_pairs(has_fault, short_ones_kept):
    pairs = [(0, 9000, has_fault)] * 100 + [(5, 100, False)] * 900
    assert kept_by_length(pairs, dropped_to_keep(pairs, 800))[0] == short_ones_kept


def test_equal_risks_are_dropped_evenly_along_the_corpus():
    assert dropped_to_keep([(2, 700, False)] * 100, 75) == [False, False, False, True] * 25


@pytest.mark.parametrize("max_risk", [0, 0.29, 0.57, 1])
def test_a_risk_that_equals_the_limit_is_kept(max_risk):
    level = cutting.level_of(max_risk)
    pairs = [(0, level, False), (0, min(level + 1, LEVELS), False)]
    drops = dropped(pairs, lambda census: cutting.drops_over(census, max_risk))
    assert drops == [False, max_risk < 1]


def test_the_classes_of_lengths_are_named_by_their_words():
    names = [cutting.length_name(cutting.length_class(words)) for words in (0, 3, 5, 49, 9000)]
    assert names == ["1", "3", "4 to 5", "30 to 49", "50 or more"]
