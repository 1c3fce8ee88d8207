"""The validation data as examples, and what a network's risks are worth on them."""

from typing import NamedTuple

import numpy as np

from spa_nmt.evaluation.detection import auroc
from spa_nmt.review.scale import Scale, foreign_language
from spa_nmt.segments.words import count_words
from spa_nmt.training.reviewer.batches import Encoded, StateStore
from spa_nmt.training.reviewer.datasets import Dataset
from spa_nmt.training.reviewer.examples import SOUND, Example
from spa_nmt.training.reviewer.network import Network
from spa_nmt.training.reviewer.scales import LEVELLED_RATE
from spa_nmt.training.reviewer.sources import readable
from spa_nmt.training.reviewer.training import summarise

MADE = "made"
RATED = "rated"
JUDGED = "judged"


class Case(NamedTuple):
    """An example. That of a judged pair has its label for a kind."""

    part: str  # MADE, RATED or JUDGED
    origin: str  # its corpus, rated pair or set
    languages: tuple[str, str]
    example: Example


class Validation:
    """Has an entry for each case in each of its arrays: the made, the rated, then the judged."""

    def __init__(self, data: Dataset, store: StateStore) -> None:
        self.data = data
        self.cases = [*_made(data), *_rated(data), *_judged(data)]
        self.parts = np.array([case.part for case in self.cases])
        self.origins = np.array([case.origin for case in self.cases])
        self.kinds = np.array([case.example.kind for case in self.cases])
        self.languages = np.array([foreign_language(case.languages) for case in self.cases])
        self.words = np.array([count_words(case.example.source) for case in self.cases])
        self.is_sound = self.kinds == SOUND
        self._encoded = [
            Encoded([case.example[1:3] for case in self.cases if case.part == part], store)
            for part in dict.fromkeys(self.parts)
        ]

    def is_from(self, part: str, origin: str) -> np.ndarray:
        return (self.parts == part) & (self.origins == origin)

    def summaries(self, network: Network) -> np.ndarray:
        return np.concatenate([summarise(network, pairs) for pairs in self._encoded])

    def logits(self, network: Network) -> np.ndarray:
        return network.logits_of(self.summaries(network))

    def risks(self, scale: Scale, logits: np.ndarray) -> np.ndarray:
        return np.array(list(map(scale.risk, logits, self.words, self.languages)))

    def figures(self, scale: Scale, logits: np.ndarray) -> dict[str, float]:
        """Returns the figures by which the fit's settings were chosen, in percent."""
        risks = self.risks(scale, logits)
        figures = {}
        for name in self.data.judged:
            of_set = self.is_from(JUDGED, name)
            wrong = np.isin(self.kinds, ("major", "critical"))
            figures[f"AUROC on {name}"] = auroc(
                risks[of_set & self.is_sound], risks[of_set & wrong]
            )
        correlations = []
        for pair, ratings in self.data.ratings.items():
            of_pair = self.is_from(RATED, pair)
            z_means = [rating.z_mean for rating in ratings]
            correlations.append(-np.corrcoef(risks[of_pair], z_means)[0, 1])
        figures["Pearson with the ratings"] = 100 * float(np.mean(correlations))
        is_marked = risks > scale.sound.threshold(LEVELLED_RATE)
        for kind in sorted(set(self.kinds[self.parts == MADE])):
            of_kind = (self.parts == MADE) & (self.kinds == kind)
            figures[f"Marked of {kind}"] = 100 * float(is_marked[of_kind].mean())
        return figures


def _made(data: Dataset) -> list[Case]:
    return [
        Case(MADE, group.corpus, group.languages, example)
        for group in data.groups
        for example in group.examples
    ]


def _rated(data: Dataset) -> list[Case]:
    cases = []
    for pair, ratings in data.ratings.items():
        source_language, target_language = pair.split("-")
        for rating in ratings:
            example = Example(RATED, rating.source, rating.translation)
            cases.append(Case(RATED, pair, (source_language, target_language), example))
    return cases


def _judged(data: Dataset) -> list[Case]:
    cases = []
    for name, pairs in data.judged.items():
        for pair in pairs:
            example = Example(pair.label, readable(pair.source), readable(pair.translation))
            cases.append(Case(JUDGED, name, pair.languages, example))
    return cases
