"""The interface of a backend, and what all backends share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from spa_nmt.common.unfinished import Unfinished, unfinished_work
from spa_nmt.models.decoding import Decoding
from spa_nmt.records import Hypothesis, Record
from spa_nmt.uncertainty.distance import RelativeDistance

Ids = list[int]

ENCODED_AT_ONCE = 512  # sentences whose encoder states are in memory together
NO_STATES = (
    "A server shows none of its model's states, which this needs. "
    "Export the model itself, with `spa export --huggingface`."
)
NOT_TRANSLATED = "the server gave no translation"
NOT_ANSWERED = "the model gave no translation"
NO_TRANSLATION = (NOT_TRANSLATED, NOT_ANSWERED)  # Either starts a record's warning.


@dataclass(frozen=True)
class SearchOptions:
    """What may differ between two searches by one backend. `Backend.translate` explains each."""

    measure: bool
    texts: int | None
    ban_unknown: bool


class Backend(ABC):
    """Turns token ids into decode records. Its scores are finite, unless a server omits one."""

    name: str
    max_source: int  # tokens, not counting the model's own prefix
    max_target: int
    # Whether a server runs the model. It then has no states, and may have no log-probabilities.
    is_remote = False
    # Whether each translation comes with the first member's decoder states and embeddings.
    keeps_states = False
    # If this is set, each record gets its source's distance from in-domain text, and its leverages.
    token_distance: RelativeDistance | None = None
    _settings: Decoding
    _unfinished: Unfinished | None = None

    def translate(
        self,
        sources: list[Ids],
        measure: bool = True,
        texts: int | None = None,
        ban_unknown: bool = False,
    ) -> list[Record]:
        """Searches for each source's best translations.

        Args:
            sources: The ids of each sentence, with its end token.
            measure: If false, a backend may leave out the measures of uncertainty.
            texts: How many of each sentence's best hypotheses need their text. None means all.
            ban_unknown: Never choose the unknown token. The other tokens keep the probabilities
                that the model gave them, so `score` agrees with the search.
        """
        records = self._translate(sources, SearchOptions(measure, texts, ban_unknown))
        for record in records:
            limit = self.length_limit(record.source_ids)
            is_cut = record.best.written_count > limit
            if record.best.is_only_reasoning:
                record.warnings.append(f"{NOT_ANSWERED} ({only_reasoning(is_cut)})")
            elif is_cut:
                record.warnings.append(f"the translation was cut off at {limit} tokens")
        return records

    def sample(self, sources: list[Ids], count: int, ban_unknown: bool = False) -> list[Record]:
        """Returns records whose hypotheses are `count` samples at the settings' temperature.

        They are in the order drawn, and have their texts and the model's own figures.
        """
        raise NotImplementedError(f"The {self.name} backend draws no samples.")

    def length_limit(self, source: Ids) -> int:
        """Returns the most tokens that this source's translation may have before its end token."""
        wanted = int(self._settings.max_len_a * len(source) + self._settings.max_len_b)
        return min(wanted, self.max_target - 1)

    @abstractmethod
    def _translate(self, sources: list[Ids], options: SearchOptions) -> list[Record]:
        """Does the search of `translate`."""

    @abstractmethod
    def score(self, sources: list[Ids], targets: list[Ids]) -> list[Record]:
        """Returns records whose only hypothesis is the given target."""

    @abstractmethod
    def encoder_states(self, sources: list[Ids]) -> Iterator[np.ndarray]:
        """Yields each source's states, [tokens, d]."""

    @property
    def identity(self) -> dict[str, Any]:
        """What decides this backend's results, apart from its bundle and its input."""
        return {
            "backend": self.name,
            "settings": asdict(self._settings),
            "states": self.keeps_states,
        }

    @contextmanager
    def keeping_work(self, output: Path | None, model: Any = None) -> Iterator[None]:
        """Surrounds the making of a file, and keeps the work for the next run if this one fails.

        model: what identifies the bundle and the way in which it was loaded.
        """
        try:
            with unfinished_work(output, [model, self.identity]) as self._unfinished:
                yield
        finally:
            self._unfinished = None

    @property
    def has_rejected_every_pair(self) -> bool:
        """Whether a server was given pairs to score and took none, which the rows do not show."""
        return False

    def encoder_means(self, sources: list[Ids]) -> np.ndarray:
        """Returns each source's mean state, [sentences, d]."""
        return np.stack([states.mean(0) for states in self.encoder_states(sources)])


def only_reasoning(is_cut: bool) -> str:
    """Returns the reason for which a model that reasons has given no translation."""
    if is_cut:
        return "reasoning used up the limit of tokens; raise --max-len-b"
    return "it wrote only reasoning"


def attach_measures(hypotheses: list[Hypothesis], measures: dict[str, np.ndarray]) -> None:
    """Gives each hypothesis its part of `measures`, in which their tokens lie end to end."""
    if "KU" in measures:  # Data uncertainty is the total less the knowledge uncertainty.
        measures = measures | {"DU": measures["TU"] - measures["KU"]}
    start = 0
    for hypothesis in hypotheses:
        stop = start + len(hypothesis.ids)
        hypothesis.measures = {name: values[start:stop] for name, values in measures.items()}
        start = stop


def truncated(ids: Ids, most: int) -> Ids:
    """Cuts a sentence down to `most` tokens, and keeps its end token."""
    if len(ids) <= most:
        return ids
    return [*ids[: most - 1], ids[-1]]
