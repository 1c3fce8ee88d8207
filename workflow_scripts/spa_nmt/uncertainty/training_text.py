"""A summary of the sources that a model was trained on, against which new sources are measured."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save

from spa_nmt.common.files import atomic
from spa_nmt.records import Record
from spa_nmt.uncertainty.distance import EncoderGaussian


@dataclass(frozen=True)
class TrainingText:
    """The Gaussian of the sources' mean encoder states, and how often each source id occurs."""

    encoder: EncoderGaussian
    unigrams: np.ndarray

    @classmethod
    def of_records(cls, records: list[Record], unigrams: np.ndarray) -> "TrainingText":
        """Stands in for the training text, where only other in-domain text is at hand."""
        mean_states = np.stack([record.encoder_mean for record in records])
        return cls(EncoderGaussian.fit(mean_states), unigrams)

    def arrays(self) -> dict[str, np.ndarray]:
        """Returns the arrays under the names that they are stored by."""
        return {
            "mean": self.encoder.mean,
            "whitening": self.encoder.whitening,
            "unigrams": self.unigrams,
        }

    def save(self, path: Path) -> None:
        with atomic(path) as partial:
            partial.write_bytes(save(self.arrays()))

    @classmethod
    def load(cls, path: Path) -> "TrainingText":
        arrays = load_file(path)
        return cls(EncoderGaussian(arrays["mean"], arrays["whitening"]), arrays["unigrams"])


def token_surprisals(ids: list[int], counts: np.ndarray) -> np.ndarray:
    """Returns -ln p(token) for each id, with one added to every count."""
    return np.log(counts.sum() + len(counts)) - np.log(counts[ids] + 1)


def unigram_surprisal(ids: list[int], counts: np.ndarray) -> float:
    """Returns the mean of `token_surprisals`."""
    return float(token_surprisals(ids, counts).mean())
