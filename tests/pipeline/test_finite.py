"""No stage writes a score that is not finite."""

from types import SimpleNamespace

import numpy as np
import pytest

from spa_nmt.common.errors import SpaError
from spa_nmt.pipeline.stages.finite import finite_records
from spa_nmt.records import DropoutSamples, Hypothesis, Record

pytestmark = pytest.mark.driver

SOUND = {"state": 0.5, "log_prob": -1.0, "KU": 0.1, "distance": 2.0, "sample": -3.0}


def record_with(**changes):
    values = SimpleNamespace(**SOUND | changes)
    hypotheses = [
        Hypothesis([5, 2], np.array([-0.5, -0.5]), {"KU": np.array([0.1, 0.1])}),
        Hypothesis([6, 2], np.array([-0.5, values.log_prob]), {"KU": np.array([0.1, values.KU])}),
    ]
    dropout = DropoutSamples(["a", "b"], "a", 2, -1.0, [-1.0, values.sample], 0.0)
    state = np.array([0.0, values.state])
    return Record([4, 2], state, hypotheses, dropout, token_distance=values.distance)


@pytest.mark.parametrize("number", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("place", SOUND)
def test_the_first_sentence_with_such_a_score_is_named(place, number):
    sound = record_with()
    stream = finite_records([sound, record_with(**{place: number})])
    assert next(stream) is sound
    with pytest.raises(SpaError, match="of sentence 2 is not finite, so nothing was written"):
        next(stream)
