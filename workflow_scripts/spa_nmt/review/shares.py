"""Says what share of sound translations have a higher risk than a given one.

A head's own table holds at the top of the risks for any length, and further down only
for short strings. Most sound sentences have a risk that few sound labels and messages reach.
"""

from collections.abc import Sequence

import numpy as np

from spa_nmt.review.scale import SoundRisks

# A head records the risk that each of these shares of sound sentences exceeds.
PROSE_SHARES = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.7, 0.9)
STRING_WORDS = 4  # or fewer, in a source that counts wholly as a string
PROSE_WORDS = 12  # or more, in one that counts wholly as prose


def share_at_length(
    sound: SoundRisks, prose_levels: Sequence[float], risk: float, words: int
) -> float:
    """Moves from `sound` to the levels of prose with the logarithm of the source's length."""
    of_prose = np.interp(risk, [0.0, *prose_levels[::-1], 1.0], [1.0, *PROSE_SHARES[::-1], 0.0])
    lengths = np.log([STRING_WORDS, PROSE_WORDS])
    return float(np.interp(np.log(max(words, 1)), lengths, [sound.share_over(risk), of_prose]))
