import numpy as np
import pytest
from scipy.spatial.distance import mahalanobis

from spa_nmt import SpaError
from spa_nmt.records import Hypothesis, Record
from spa_nmt.uncertainty.calibration import Calibration
from spa_nmt.uncertainty.distance import EncoderGaussian, RelativeDistance
from spa_nmt.uncertainty.encoder_fit import EncoderFit

pytestmark = pytest.mark.engine

TABLE = (
    np.random.default_rng(0).normal(np.arange(200)[:, None] // 100, 1, (200, 6)).astype(np.float32)
)


def sentences(count, seed, first=1):
    rng = np.random.default_rng(seed)
    return [
        [*rng.integers(first, first + 99, rng.integers(3, 12)).tolist(), 0] for _ in range(count)
    ]


def calibration(count, seed, rate=0.1):
    fit = EncoderFit.fit(
        sentences(count, seed), lambda sources: (TABLE[ids] for ids in sources), np.arange(1, 200)
    )
    return Calibration.of_encoder(fit, rate, {"precision": "fp32"}, np.zeros(200, int))


def scores(fitted, sources):
    def record(ids):
        distance = fitted.encoder.tokens.mean(TABLE[ids])
        return Record(
            ids, TABLE[ids].mean(0), [Hypothesis([0], np.zeros(1))], token_distance=distance
        )

    return np.array([fitted.score(record(ids)) for ids in sources])


def test_the_relative_distance_equals_scipys_on_plenty_of_states():
    rng = np.random.default_rng(0)
    texts = [rng.normal(size=(200_000, 3)) @ rng.normal(size=(3, 3)) + shift for shift in (0, 1)]
    squares = [
        [mahalanobis(x, own.mean(0), np.linalg.inv(np.cov(own.T))) ** 2 for x in texts[0][:9]]
        for own in texts
    ]
    found = RelativeDistance(*map(EncoderGaussian.fit, texts)).mean(texts[0][:9])
    assert found == pytest.approx(np.mean(squares[0]) - np.mean(squares[1]), rel=0.02)


def test_the_false_alarm_rate_holds_and_other_text_is_flagged():
    every = [calibration(300, seed) for seed in range(12)]
    rates = [
        (scores(own, sentences(200, 100 + n)) > own.threshold).mean() for n, own in enumerate(every)
    ]
    assert (
        0.07 < np.mean(rates) < 0.125
        and (scores(every[0], sentences(50, 0, 100)) > every[0].threshold).mean() > 0.9
    )


def test_it_is_saved_whole_and_damage_is_noticed(tmp_path):
    (fitted := calibration(100, 0)).save(path := tmp_path / "calibration.json")
    assert (
        scores(Calibration.load(path, None), sentences(5, 1)).tolist()
        == scores(fitted, sentences(5, 1)).tolist()
    )
    path.write_text(path.read_text().replace('"encoder": "', '"encoder": "AAAA'))
    with pytest.raises(SpaError, match="damaged"):
        Calibration.load(path, None)


def test_too_little_text_is_refused():
    with pytest.raises(SpaError, match="at least 40"):
        calibration(30, 0)
    with pytest.raises(SpaError, match="needs 100 sentences to set"):
        calibration(100, 0, 0.01)
