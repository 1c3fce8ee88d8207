"""What turns ids into decode records, whichever backend does the work."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from spa_nmt.models.decoding import Decoding
from spa_nmt.records import Hypothesis, Record
from spa_nmt.uncertainty.distance import RelativeDistance

Ids = list[int]


class Backend(ABC):
    name: str
    max_source: int  # tokens, without the prefixes
    max_target: int
    keeps_states = False  # whether each translation gets the first member's states and embeddings
    token_distance: RelativeDistance | None = None  # with which each record gets one
    _settings: Decoding

    def translate(
        self, sources: list[Ids], measure: bool = True, texts: int | None = None
    ) -> list[Record]:
        """Without `measure`, hypotheses need have log-probabilities alone. Only the best `texts` need a text."""
        records = self._translate(sources, measure, texts)
        for record in records:
            if len(record.best.ids) > (limit := self._limit(record.source_ids)):
                record.warnings.append(f"translation truncated at its limit of {limit} tokens")
        return records

    def _limit(self, source: Ids) -> int:
        return min(
            int(self._settings.max_len_a * len(source) + self._settings.max_len_b),
            self.max_target - 1,
        )

    @abstractmethod
    def _translate(self, sources: list[Ids], measure: bool, texts: int | None) -> list[Record]: ...

    @abstractmethod
    def score(self, sources: list[Ids], targets: list[Ids]) -> list[Record]: ...

    @abstractmethod
    def encoder_states(self, sources: list[Ids]) -> Iterator[np.ndarray]:
        """Each sentence's [n, d]."""

    def encoder_means(self, sources: list[Ids]) -> np.ndarray:
        return np.stack([states.mean(0) for states in self.encoder_states(sources)])


def distribute(hypotheses: list[Hypothesis], measures: dict[str, np.ndarray]) -> None:
    """Gives each hypothesis its part of measures that lie end to end."""
    start = 0
    for hypothesis in hypotheses:
        span = slice(start, start := start + len(hypothesis.ids))
        hypothesis.measures = {name: values[span] for name, values in measures.items()}


def truncated(ids: Ids, most: int) -> Ids:
    return ids if len(ids) <= most else [*ids[: most - 1], ids[-1]]
