"""What a search, or the scoring of a given translation, leaves for one sentence."""

import math
from dataclasses import dataclass, field

import numpy as np


@dataclass
class Hypothesis:
    """One candidate translation.

    `ids` ends with the end token. `log_probs` and each of `measures` hold one value for each id,
    unless the model is behind a server that gave none. `log_probs` is then empty. A token for
    which a server gave no true value has NaN.
    """

    ids: list[int]
    log_probs: np.ndarray
    measures: dict[str, np.ndarray] = field(default_factory=dict)
    text: str = ""
    # A quality head reads these two, and they are never saved: the decoder state that predicted
    # each id, and that id's embedding scaled to length 1.
    states: np.ndarray | None = field(default=None, repr=False)
    embeddings: np.ndarray | None = field(default=None, repr=False)
    reasoning_count: int = 0  # of the tokens before `ids` that were left out; it is never saved

    @property
    def written_count(self) -> int:
        """The number of tokens that count towards the search's limit."""
        return self.reasoning_count + len(self.ids)

    @property
    def is_only_reasoning(self) -> bool:
        return self.reasoning_count > 0 and len(self.ids) == 1

    def drop_reasoning(self, count: int) -> None:
        """Leaves out the first tokens, with all their figures."""
        self.reasoning_count = count
        self.ids = self.ids[count:]
        self.log_probs = self.log_probs[count:]
        self.measures = {name: values[count:] for name, values in self.measures.items()}
        if self.states is not None and self.embeddings is not None:
            self.states = self.states[count:]
            self.embeddings = self.embeddings[count:]

    @property
    def is_scored(self) -> bool:
        """Whether every token has a score."""
        return len(self.log_probs) > 0 and not math.isnan(self.log_prob)

    @property
    def log_prob(self) -> float:
        """The log-probability of the whole hypothesis."""
        return float(sum(self.log_probs.tolist()))

    def mean(self, measure: str, positions: slice = slice(None)) -> float | None:
        """Returns the mean of a token measure, or None unless each of the tokens has it."""
        if measure not in self.measures:
            return None
        values = self.measures[measure][positions].tolist()  # numpy is slower for so few values
        total = sum(values)
        if math.isnan(total):
            return None
        return total / len(values) if values else np.nan


@dataclass
class DropoutSamples:
    """The translations made with dropout on, and the plain one, which is made with it off."""

    texts: list[str]
    plain_text: str
    plain_length: int
    plain_log_prob: float
    sample_log_probs: list[float]  # of the plain translation, under each sample's dropout
    bleu_variance: float


@dataclass
class TemperatureSamples:
    """The translations that were drawn at a temperature. The record keeps their consensus."""

    texts: list[str]
    bleu_variance: float


@dataclass
class Record:
    """One source sentence and its hypotheses, of which the first is the translation."""

    source_ids: list[int]
    encoder_mean: np.ndarray
    hypotheses: list[Hypothesis]
    dropout: DropoutSamples | None = None
    warnings: list[str] = field(default_factory=list)
    source: str = ""
    # These two, and the leverages, are set only if the calibration's recipe reads them. The
    # embedding is never saved.
    token_distance: float | None = None
    source_embedding: np.ndarray | None = field(default=None, repr=False)
    samples: TemperatureSamples | None = None
    source_leverages: np.ndarray | None = field(default=None, repr=False)  # one for each source id

    @property
    def best(self) -> Hypothesis:
        return self.hypotheses[0]
