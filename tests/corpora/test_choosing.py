"""Near repeats in any script, and the choice of a pool's sentences within a budget."""

import random

import numpy as np
import pytest

from spa_nmt.corpora.near_duplicates import NearDuplicates
from spa_nmt.pipeline.stages.acquiring import choose

pytestmark = pytest.mark.engine


@pytest.mark.parametrize(
    ("sentence", "near", "other"),
    [
        ("Tom is waiting at the old station.", "tom is waiting at the station", "Tom is at home."),
        (
            "私は毎朝駅の近くの店でコーヒーを飲みます。",
            "彼は毎朝駅の近くの店でコーヒーを飲みます。",
            "私は毎晩家で本を読みます。",
        ),
        ("मैं हर सुबह घर पर चाय पीता हूँ", "मैं हर सुबह घर पर चाय पीती हूँ", "में हार सुबह घेर पार चाय पिता है"),
        ("أنا أشرب الشاي كل صباح في البيت", "أنا أشرب الشاي كل صباح في المكتب", "أنا في البيت"),
        ("???", "???", "!!!"),
    ],
)
def test_a_near_repeat_is_told_from_another_sentence(sentence, near, other):
    known = NearDuplicates([sentence])
    assert known.has_one_near(near) and not known.has_one_near(other)


def chosen_plainly(sentences, doubts, budget):
    taken = []
    for place in sorted(range(len(sentences)), key=lambda place: -doubts[place]):
        words = sentences[place].split()
        earlier = [sentences[other].split() for other in taken]
        is_near = any(len({*words} & {*them}) >= 0.7 * len({*words, *them}) for them in earlier)
        if is_near or len(words) > budget:
            continue
        if len(words) + sum(map(len, earlier)) > budget:
            break
        taken.append(place)
    return taken


@pytest.mark.parametrize("seed", range(20))
def test_the_choice_is_that_of_comparing_every_pair(seed):
    rng = random.Random(seed)
    sentences = [" ".join(rng.choices("abcdefghijkl", k=rng.randint(1, 14))) for _ in range(80)]
    doubts = np.array([rng.randrange(20) for _ in sentences], float)
    budget = rng.choice([8, 60, 1000])
    assert choose(sentences, doubts, budget) == chosen_plainly(sentences, doubts, budget)
