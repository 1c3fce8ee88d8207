"""The first pass and the sieve, with the real encoder and the shipped head."""

import json

import numpy as np
import pytest

import toy
from spa_nmt.review.first_pass import FirstPass, Reading, features
from spa_nmt.review.sieve import Sieve, cut_short

pytestmark = [pytest.mark.deployed, pytest.mark.slow]

SOUND = toy.pairs(260)
SAMPLE, UNSEEN = SOUND[:220], SOUND[220:]
UNRELATED = ("the old farmer greets the child.", "Die Rechnung wird erst am Montag bezahlt.")
FRENCH = (
    "the small child sees the old horse.",
    "le petit enfant voit le vieux cheval dans le pré.",
)


@pytest.fixture(scope="module")
def sieve():
    return Sieve(("en", "de"), threads=1)


@pytest.fixture(scope="module")
def fitted(sieve):
    return FirstPass.from_stored(json.loads(json.dumps(sieve.fit(SAMPLE).stored())))


def test_most_sound_pairs_are_settled_and_what_is_wrong_is_still_found(sieve, fitted):
    sound = sieve.judge(UNSEEN, fitted)
    assert np.mean([judgement.is_estimate for judgement in sound]) > 0.5
    assert np.mean([judgement.risk > sieve.threshold for judgement in sound]) < 0.15
    halved = [(source, cut_short(target, 0.4)) for source, target in UNSEEN[:10]]
    for judgement in sieve.judge([UNRELATED, FRENCH, *halved], fitted):
        assert judgement.risk > sieve.threshold and judgement.codes


def test_the_checks_read_a_pair_that_the_first_pass_has_settled(sieve, fitted):
    trusting = FirstPass(**vars(fitted) | {"sound_below": 1.0})
    miscounted = ("the dog sees the cat 3 times.", "die Hund sieht die Katze 8 mal.")
    numbers, language = sieve.judge([miscounted, FRENCH], trusting)
    assert numbers.is_estimate and "number_changed" in numbers.codes
    assert language.is_estimate and "wrong_language" in language.codes
    assert min(numbers.risk, language.risk) > sieve.threshold


def test_a_judgement_does_not_depend_on_the_pairs_beside_it(sieve, fitted):
    pairs = [*UNSEEN[:5], UNRELATED, ("Hello.", "Hello."), ("!!!", "Achtung"), UNSEEN[0]]
    assert sieve.judge(pairs, fitted) == [sieve.judge([pair], fitted)[0] for pair in pairs]
    assert sieve.judge([], fitted) == []


def test_a_pair_that_is_too_long_for_the_first_pass_is_read_whole(sieve, fitted):
    paragraph = tuple(" ".join(side) for side in zip(*UNSEEN[:16], strict=True))
    (judgement,) = sieve.judge([paragraph], fitted)
    assert not judgement.is_estimate and judgement.risk is not None


@pytest.mark.parametrize("sample", [[], SAMPLE[:20], [(source, source) for source, _ in SAMPLE]])
def test_no_first_pass_is_fitted_to_too_few_sound_pairs(sieve, sample):
    assert sieve.fit(sample) is None


def test_the_features_of_a_translation_that_lacks_the_second_half():
    source = np.eye(4, dtype=np.float32)
    centres = np.stack([np.full(4, 3.0), np.full(4, -2.0)])
    reading = Reading((source + centres[0], source[:2] + centres[1]), letter_ratio=0.5)
    half = np.log(0.5)
    expected = [0.5, 0, 0, 0, 1, 1, 1, 1, 0.5**0.5, 2 / 3, half, half, np.log(4)]
    assert features(reading, centres) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "half"),
    [
        ("犬が猫を追いかけて走った。", "犬が猫を"),
        ("कुत्ता बिल्ली को देखता", "कुत्ता बिल्ली"),
        ("الكلب يرى القطة الصغيرة", "الكلب يرى"),
        ("Wort", "Wort"),
    ],
)
def test_a_text_is_cut_between_words_in_any_script(text, half):
    assert cut_short(text, 0.5) == half
