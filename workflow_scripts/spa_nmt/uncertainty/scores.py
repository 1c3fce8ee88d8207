"""Every measure of a set's sentences, as arrays in which higher means less certain."""

import numpy as np

from spa_nmt.common.errors import SpaError
from spa_nmt.records import Record
from spa_nmt.uncertainty.sequences import Context, measures_of, token_measure

Scores = dict[str, np.ndarray]


def doubts(records: list[Record], context: Context, *kinds: str) -> Scores:
    """The measures of these kinds that apply to every record. A student may have token measures of its own."""
    tokens = {name: token_measure(name) for name in records[0].best.measures if "token" in kinds}
    scores = {}
    for name, measure in (tokens | measures_of(*kinds)).items():
        values = [measure.doubt(record, context) for record in records]
        if None not in values:
            scores[name] = np.array(values, float)
            if not (finite := np.isfinite(scores[name])).all():
                raise SpaError(
                    f"The measure {name} is not finite for sentence {finite.argmin() + 1}. Check it."
                )
    return scores
