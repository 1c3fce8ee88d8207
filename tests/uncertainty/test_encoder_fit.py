"""The recipes that read only the source, with tables of random vectors for encoders."""

import json
import zlib

import numpy as np
import pytest
from scipy.spatial.distance import mahalanobis

from spa_nmt import SpaError
from spa_nmt.records import Hypothesis, Record
from spa_nmt.uncertainty.calibration import Calibration
from spa_nmt.uncertainty.distance import EncoderGaussian, Moments, RelativeDistance
from spa_nmt.uncertainty.encoder_fit import EncoderFit
from spa_nmt.uncertainty.leverage_fit import LeverageFit

pytestmark = pytest.mark.engine

RECIPES = ["leverage", "encoder", "two_encoders"]
# Each id's state. The ids from 100 up are another domain's, and their states are shifted.
STATES = np.random.default_rng(0).normal(np.arange(200)[:, None] // 100, 1, (200, 6))
STATES = STATES.astype(np.float32)


def encode(sources):
    return [STATES[ids] for ids in sources]


def embed(texts):
    """A sentence encoder that sees only a shift to which `encode` is blind: the word 'medical'."""
    return np.array(
        [
            np.random.default_rng(zlib.crc32(text.encode())).normal(4 * ("medical" in text), 1, 8)
            for text in texts
        ]
    )


def sentences(count, seed, first_id=1):
    rng = np.random.default_rng(seed)
    return [
        [*rng.integers(first_id, first_id + 99, rng.integers(3, 12)).tolist(), 0]
        for _ in range(count)
    ]


def calibrate(recipe, count, seed, rate=0.1):
    sources = sentences(count, seed)
    options = {}
    if recipe == "two_encoders":
        options = {"texts": [str(ids) for ids in sources], "embed": embed}
    if recipe == "leverage":
        fit = LeverageFit.fit(sources, encode, np.arange(1, 200))
    else:
        fit = EncoderFit.fit(sources, encode, np.arange(1, 200), **options)
    return Calibration.of_encoder(fit, rate, {"precision": "fp32"}, np.zeros(200, int))


def records_of(calibration, sources, topic=""):
    records = [
        Record(ids, STATES[ids].mean(0), [Hypothesis([0], np.zeros(1))], source=f"{topic}{ids}")
        for ids in sources
    ]
    for record in records:
        calibration.encoder.tokens.measure(record, STATES[record.source_ids])
    return records


def scores(calibration, sources, topic=""):
    records = records_of(calibration, sources, topic)
    if calibration.needs_embeddings:
        calibration.add_embeddings(records, embed)
    return np.array([calibration.score(record) for record in records])


def flagged_share(calibration, sources, topic=""):
    return (scores(calibration, sources, topic) > calibration.threshold).mean()


def test_the_relative_distance_equals_scipys_on_plenty_of_states():
    rng = np.random.default_rng(0)
    texts = [rng.normal(size=(200_000, 3)) @ rng.normal(size=(3, 3)) + shift for shift in (0, 1)]
    sentence = texts[0][:9]
    in_domain, background = (
        [mahalanobis(state, text.mean(0), np.linalg.inv(np.cov(text.T))) ** 2 for state in sentence]
        for text in texts
    )
    distance = RelativeDistance(*map(EncoderGaussian.fit, texts)).mean(sentence)
    assert distance == pytest.approx(np.mean(in_domain) - np.mean(background), rel=0.02)


@pytest.mark.parametrize("recipe", RECIPES)
def test_the_false_alarm_rate_holds_and_other_text_is_flagged(recipe):
    calibrations = [calibrate(recipe, 300, seed) for seed in range(12)]
    rates = [
        flagged_share(calibration, sentences(200, 100 + seed))
        for seed, calibration in enumerate(calibrations)
    ]
    assert 0.07 < np.mean(rates) < 0.125
    assert flagged_share(calibrations[0], sentences(50, 0, first_id=100)) > 0.9


def test_leverage_from_added_moments_equals_the_dense_form():
    rng = np.random.default_rng(0)
    states = rng.normal(size=(97, 3)) @ rng.normal(size=(3, 3)) + 1000
    covariance = np.cov(states.T, bias=True)
    precision = np.linalg.inv(0.97 * covariance + 0.03 * covariance.diagonal().mean() * np.eye(3))
    dense = [mahalanobis(state, states.mean(0), precision) ** 2 / 3 for state in states[:9]]
    gaussian = (Moments.of(states[:70]) + Moments.of(states[70:])).gaussian()
    assert gaussian.leverage(states[:9]) == pytest.approx(dense, rel=1e-6)


def test_leverage_scores_each_part_of_its_text_by_the_gaussians_of_the_other_parts():
    sources = sentences(80, 0) + sentences(20, 0, first_id=100)  # the last part is one document
    encoded = []

    def noting_encode(batch):
        encoded.append(encode(batch))
        return encoded[-1]

    fit = LeverageFit.fit(sources, noting_encode, np.arange(1, 200))
    backgrounds_of_others = [states for batch in encoded[5:9] for states in batch]
    own = EncoderGaussian.fit(np.concatenate(encode(sources[:80])))
    background = EncoderGaussian.fit(np.concatenate(backgrounds_of_others))
    states = STATES[sources[-1]]
    values = {
        "token_distance": np.mean(own.distance(states) ** 2 - background.distance(states) ** 2),
        "drift": np.log(own.leverage(states.mean(0))),
    }
    terms = [
        (values[name] - scaling["slope"] * np.log(len(states)) - scaling["mean"]) / scaling["std"]
        for name, scaling in fit.scalings.items()
    ]
    assert fit.held_out[-1] == pytest.approx(np.mean(terms), rel=1e-4)


def test_leverage_does_not_flag_a_sentence_for_its_length():
    sources = sentences(1000, 1)
    lengths = [len(ids) for ids in sources]
    assert abs(np.corrcoef(scores(calibrate("leverage", 1000, 0), sources), lengths)[0, 1]) < 0.1


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_record_that_was_decoded_without_the_calibration_is_refused(recipe):
    record = Record([1, 0], STATES[1], [Hypothesis([0], np.zeros(1))])
    with pytest.raises(SpaError, match="decode the sentence again"):
        calibrate(recipe, 100, 0).score(record)


@pytest.mark.parametrize("recipe", ["encoder", "two_encoders"])
def test_the_scores_that_set_the_threshold_are_those_that_records_get(recipe):
    calibration = calibrate(recipe, 100, 0)
    all_scores = scores(calibration, sentences(100, 0))
    gaps = np.abs(calibration.encoder.held_out[:, None] - all_scores)
    assert gaps.min(1).max() < 1e-5


def test_only_two_encoders_flags_a_shift_that_only_the_sentence_encoder_sees():
    sources = sentences(100, 1)
    blind = calibrate("encoder", 300, 0)
    assert flagged_share(blind, sources, "medical") == flagged_share(blind, sources)
    assert flagged_share(calibrate("two_encoders", 300, 0), sources, "medical") > 0.9


@pytest.mark.parametrize("recipe", RECIPES)
def test_it_is_saved_whole_and_damage_is_noticed(recipe, tmp_path):
    path = tmp_path / "calibration.json"
    calibration = calibrate(recipe, 100, 0)
    calibration.save(path)
    assert json.loads(path.read_text())["version"] == 4
    loaded = Calibration.load(path, None)
    assert loaded.recipe == recipe
    assert scores(loaded, sentences(5, 1)).tolist() == scores(calibration, sentences(5, 1)).tolist()

    path.write_text(path.read_text().replace('"encoder": "', '"encoder": "AAAA'))
    with pytest.raises(SpaError, match="damaged"):
        Calibration.load(path, None)


@pytest.mark.parametrize("other", [lambda texts: -embed(texts), lambda texts: embed(texts)[:, :4]])
def test_another_sentence_encoder_is_refused(other):
    calibration = calibrate("two_encoders", 100, 0)
    calibration.check_embedder(lambda texts: embed(texts) + 0.01)
    with pytest.raises(SpaError, match="another sentence encoder"):
        calibration.check_embedder(other)


def test_a_record_without_its_embedding_is_refused_rather_than_scored_in_part():
    calibration = calibrate("two_encoders", 100, 0)
    (record,) = records_of(calibration, sentences(1, 1))
    with pytest.raises(SpaError, match="needs each source's embedding"):
        calibration.score(record)


def test_too_little_text_is_refused():
    with pytest.raises(SpaError, match="at least 40"):
        calibrate("encoder", 30, 0)
    with pytest.raises(SpaError, match="needs 100 sentences to set"):
        calibrate("encoder", 100, 0, rate=0.01)
