"""The fitted head, and its file in a bundle."""

import json
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save

from spa_nmt.common.errors import SpaError, check_number, check_version
from spa_nmt.common.files import atomic
from spa_nmt.data.labels import Labels
from spa_nmt.evaluation.agreement import pearson
from spa_nmt.review.quality.features import SENTENCE_SIGNALS, Features, standardised
from spa_nmt.review.quality.ridge import fit_ridge
from spa_nmt.review.quality.risk import safe_threshold

if TYPE_CHECKING:  # torch is imported only for a head that has words
    from spa_nmt.review.quality.words import WordHead

VERSION = 1
LEAST_SOURCES = 50
HELD_OUT = 0.4  # of the sources, when a risk is to be bounded


def source_hashes(sources: list[str]) -> np.ndarray:
    return np.array([zlib.crc32(" ".join(source.split()).encode()) for source in sources], np.int64)


def check_request(labels: Labels, acceptable: float | None, max_risk: float) -> None:
    if (count := labels.groups().max() + 1) < LEAST_SOURCES:
        raise SpaError(
            f"The labels have {count} distinct sources, and a head needs {LEAST_SOURCES}. 200 or more are useful."
        )
    check_number("max_risk", max_risk, 0.001, 0.999)
    labels.bad(acceptable)


@dataclass
class QualityHead:
    weights: np.ndarray
    about: dict[str, Any]  # docs/formats.md lists its keys
    sources: np.ndarray  # hashes of those that it was fitted to
    words: "WordHead | None" = None

    def quality(self, sentence: np.ndarray) -> float:
        return float(sentence @ self.weights + self.about["intercept"])

    def accepts(self, quality: float) -> bool | None:
        """Nothing, if no threshold could keep the promise."""
        if self.about["acceptable"] is None:
            return None
        return self.about["threshold"] is not None and quality >= self.about["threshold"]

    @classmethod
    def fit(
        cls,
        features: list[Features],
        labels: Labels,
        decoding: dict[str, Any],
        acceptable: float | None = None,
        max_risk: float = 0.1,
    ) -> "QualityHead":
        """With `acceptable`, some sources are kept from the fit, and one translation of each tests the threshold."""
        check_request(labels, acceptable, max_risk)
        x, y, groups = (
            np.stack([own.sentence for own in features]),
            np.array(labels.quality),
            labels.groups(),
        )
        rng = np.random.default_rng(0)
        held = rng.permutation(groups.max() + 1)[groups] < HELD_OUT * (groups.max() + 1) * (
            acceptable is not None
        )
        mean, factor = standardised(x[~held], SENTENCE_SIGNALS)
        weights, intercept, unseen = fit_ridge((x[~held] - mean) * factor, y[~held], groups[~held])
        weights = weights * factor
        about: dict[str, Any] = {
            "intercept": float(intercept - mean @ weights),
            "labels": int((~held).sum()),
            "decoding": decoding,
        }
        about |= {"pearson": float(pearson(unseen, y[~held], np.ones((1, len(unseen))))[0])}
        about |= {"acceptable": acceptable, "max_risk": max_risk, "threshold": None}
        head = cls(weights, about, np.unique(source_hashes(labels.sources)))
        if acceptable is not None:
            shuffled, bad = rng.permutation(np.flatnonzero(held)), labels.bad(acceptable)
            tested = shuffled[np.unique(groups[shuffled], return_index=True)[1]]
            scores = np.array([head.quality(x[place]) for place in tested])
            threshold = safe_threshold((unseen, bad[~held]), (scores, bad[tested]), max_risk)
            about |= {"threshold": threshold, "held_out": len(tested)}
            about["accepted_share"] = (
                0.0 if threshold is None else float((scores >= threshold).mean())
            )
        if labels.bad_words and any(map(any, labels.bad_words)):
            from spa_nmt.review.quality.words import fit_words

            head.words, about["mcc"] = fit_words(
                [own.words for own in features], labels.bad_words, groups
            )
        return head

    def save(self, path: Path) -> None:
        words = (
            {f"words.{name}": own.numpy() for name, own in self.words.state_dict().items()}
            if self.words
            else {}
        )
        described = {"json": json.dumps({"version": VERSION, **self.about}, allow_nan=False)}
        with atomic(path) as partial:
            partial.write_bytes(
                save({"weights": self.weights, "sources": self.sources, **words}, described)
            )

    @classmethod
    def load(cls, path: Path, width: int) -> "QualityHead":
        """`width` is the sum of those of the three vectors that the model gives."""
        try:
            with safe_open(path, "np") as file:
                about, arrays = json.loads(file.metadata()["json"]), load_file(path)
            check_version(str(path), about.pop("version", None), VERSION)
            head = cls(arrays.pop("weights"), about, arrays.pop("sources"))
            if arrays:
                import torch

                from spa_nmt.review.quality.words import WordHead

                head.words = WordHead(len(arrays["words.mean"])).eval()
                head.words.load_state_dict(
                    {name.removeprefix("words."): torch.tensor(own) for name, own in arrays.items()}
                )
            head.accepts(head.quality(np.zeros(SENTENCE_SIGNALS + width)))
        except (
            SafetensorError,
            KeyError,
            TypeError,
            ValueError,
            RuntimeError,
            AttributeError,
        ) as error:
            raise SpaError(
                f"{path} is damaged, or another model's ({error!r}). Delete it, or fit it again."
            ) from None
        return head
