"""Pairs the sentences of a long source with those of its translation."""

import numpy as np

Bead = tuple[range, range]  # some sentences of the source, and those that translate them

_SHAPES = ((1, 1), (1, 2), (2, 1), (2, 2), (1, 3), (3, 1), (1, 0), (0, 1))
_JOINING_COST = 0.02  # for each sentence beyond the first two
_UNPAIRED_COST = 0.7
_BAND = 12  # sentences on either side of the diagonal that are tried


def beads(source: np.ndarray, translation: np.ndarray) -> list[Bead]:
    """Finds the cheapest pairing in order, given each sentence's sum of its tokens' states.

    A bead costs 1 less the cosine of its two sides, for every two of its sentences.
    """
    ratio = len(translation) / len(source)
    band = _BAND + int(ratio)
    cheapest = {
        (0, 0): (0.0, (0, 0))
    }  # for so many sentences of each: the cost, and the last shape
    for done in range(len(source) + 1):
        centre = round(done * ratio)
        for translated in range(max(0, centre - band), min(len(translation), centre + band) + 1):
            options = []
            for shape in _SHAPES:
                before = done - shape[0], translated - shape[1]
                if before in cheapest:
                    cost = _cost(source[before[0] : done], translation[before[1] : translated])
                    options.append((cheapest[before][0] + cost, shape))
            if options:
                cheapest[done, translated] = min(options)
    path = []
    done, translated = len(source), len(translation)
    while done or translated:
        sources, translations = cheapest[done, translated][1]
        path.append((range(done - sources, done), range(translated - translations, translated)))
        done -= sources
        translated -= translations
    return path[::-1]


def _cost(source: np.ndarray, translation: np.ndarray) -> float:
    if not len(source) or not len(translation):
        return _UNPAIRED_COST / 2
    first = source.sum(0)
    second = translation.sum(0)
    cosine = float(first @ second / np.sqrt((first @ first) * (second @ second)))
    count = len(source) + len(translation)
    return (1 - cosine) * count / 2 + _JOINING_COST * (count - 2)
