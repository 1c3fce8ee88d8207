"""A bundle's calibration: how `ood_score` is computed, and the threshold behind `flagged`.

`ood_score` says how unlike in-domain text a source is. docs/methods.md describes its recipes.
"""

import base64
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load

from spa_nmt.common.artefacts import CALIBRATION, TRAINING_TEXT
from spa_nmt.common.errors import SpaError, check_version
from spa_nmt.common.files import read_json, write_json
from spa_nmt.records import Record
from spa_nmt.uncertainty.conformal import check_rate, conformal_threshold, scores_needed
from spa_nmt.uncertainty.distance import EncoderGaussian
from spa_nmt.uncertainty.embedding_fit import Embed, EmbeddingFit
from spa_nmt.uncertainty.encoder_fit import EncoderFit
from spa_nmt.uncertainty.leverage_fit import LeverageFit
from spa_nmt.uncertainty.ood_features import (
    COMBINED_FEATURES,
    LENGTH_ADJUSTED,
    TRANSLATION_FEATURES,
    Scalings,
    cross_fitted_values,
    feature_values,
    fit_scalings,
    weighted_sum,
)
from spa_nmt.uncertainty.training_text import TrainingText, token_surprisals

VERSION = 4
RECIPES = ("combined", "leverage", "encoder", "two_encoders")
LEAST_TO_FIT = 20  # sentences, for the `combined` recipe's scalings
_DAMAGE = (KeyError, TypeError, AttributeError, ValueError, OverflowError, SafetensorError)

# What a recipe that reads only the source has learnt of in-domain text.
SourceFit = LeverageFit | EncoderFit


def source_fit_from(data: bytes) -> SourceFit:
    """Reads what a fit's `to_bytes` gave. Raises KeyError or ValueError if it is damaged."""
    arrays = load(data)
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise ValueError("its Gaussians are not whole")
    kind = LeverageFit if "scalings" in arrays else EncoderFit
    return kind.from_arrays(arrays)


@dataclass(frozen=True)
class Calibration:
    """Scores a record's source. The source is flagged if its score is above `threshold`."""

    features: Scalings
    threshold: float
    false_alarm_rate: float
    sentences: int  # how many set the threshold
    decoding: dict[str, Any]  # the settings under which the rate holds
    text: TrainingText
    # Whether `text` was fitted to the calibration's sentences, for want of the training text.
    text_is_stand_in: bool
    encoder: SourceFit | None = None  # with every recipe but `combined`
    # The scores that set the threshold. A `combined` calibration from before version 4 has none.
    held_out: np.ndarray | None = None

    @property
    def recipe(self) -> str:
        if not self.encoder:
            return "combined"
        if isinstance(self.encoder, LeverageFit):
            return "leverage"
        return "two_encoders" if self.encoder.embedding else "encoder"

    @property
    def _embedding(self) -> EmbeddingFit | None:
        return self.encoder.embedding if isinstance(self.encoder, EncoderFit) else None

    @property
    def needs_embeddings(self) -> bool:
        """Whether records must pass through `add_embeddings` before they are scored."""
        return self._embedding is not None

    def check_embedder(self, embed: Embed) -> None:
        """Raises SpaError if the calibration was made with another sentence encoder."""
        if self._embedding:
            self._embedding.check_embedder(embed)

    def add_embeddings(self, records: Sequence[Record], embed: Embed) -> None:
        """Gives each record the embedding of its source."""
        if not records:
            return
        embeddings = embed([record.source for record in records])
        for record, embedding in zip(records, embeddings, strict=True):
            record.source_embedding = embedding

    def score(self, record: Record, with_translation: bool = True) -> float:
        """Returns the record's ood_score. Without the translation, its TU and KU count as usual."""
        if not self.encoder:
            values = feature_values(record, self.text)
            if not with_translation:
                values = {name: values[name] for name in values.keys() - TRANSLATION_FEATURES}
        elif record.token_distance is not None:
            values = self.encoder.values(record)
        else:
            raise SpaError(
                f"The record was made without a calibration of the `{self.recipe}` recipe, so it "
                "lacks what that reads of the source's tokens.",
                "Give the translator this calibration, and decode the sentence again.",
            )
        return weighted_sum(values, len(record.source_ids), self.features)

    def unfamiliarity(self, record: Record) -> np.ndarray | None:
        """Returns a value for each source id that is higher for a less familiar one, if it can."""
        if self.encoder:
            return record.source_leverages
        unigrams = self.text.unigrams
        return token_surprisals(record.source_ids, unigrams) if unigrams.any() else None

    @classmethod
    def fit(
        cls,
        records: list[Record],
        rate: float,
        decoding: dict[str, Any],
        text: TrainingText | None,
        unigrams: np.ndarray,
    ) -> "Calibration":
        """Fits the `combined` recipe to in-domain records.

        A random half of the distinct sentences scales the features, and the other half sets the
        threshold. Without the training `text`, the first half stands in for it, with `unigrams`.
        """
        check_rate(rate)
        fitting, held_out = _random_halves(records, rate)
        text_is_stand_in = text is None
        if text is None:
            values = cross_fitted_values(fitting, unigrams)
            text = TrainingText.of_records(fitting, unigrams)
        else:
            values = [feature_values(record, text) for record in fitting]
        lengths = [len(record.source_ids) for record in fitting]
        features = fit_scalings(values, lengths, COMBINED_FEATURES, LENGTH_ADJUSTED)
        scores = [
            weighted_sum(feature_values(record, text), len(record.source_ids), features)
            for record in held_out
        ]
        return cls(
            features=features,
            threshold=conformal_threshold(scores, rate),
            false_alarm_rate=rate,
            sentences=len(held_out),
            decoding=decoding,
            text=text,
            text_is_stand_in=text_is_stand_in,
            held_out=np.array(scores),
        )

    @classmethod
    def of_encoder(
        cls, fit: SourceFit, rate: float, decoding: dict[str, Any], unigrams: np.ndarray
    ) -> "Calibration":
        """Sets the threshold for the fit of a recipe that reads only the source."""
        check_rate(rate)
        if len(fit.held_out) < scores_needed(rate):
            raise SpaError(
                f"A false-alarm rate of {rate} needs {scores_needed(rate)} sentences to set its "
                f"threshold, and {len(fit.held_out)} were set aside for that.",
                "Give more: a thousand or more give a steady rate.",
            )
        return cls(
            features=fit.scalings,
            threshold=conformal_threshold(fit.held_out.tolist(), rate),
            false_alarm_rate=rate,
            sentences=len(fit.held_out),
            decoding={"precision": decoding["precision"]},  # no other setting reaches the encoder
            text=TrainingText(fit.sentence, unigrams),
            text_is_stand_in=True,
            encoder=fit,
            held_out=fit.held_out,
        )

    def save(self, path: Path) -> None:
        saved = {
            "version": VERSION,
            "features": self.features,
            "threshold": self.threshold,
            "false_alarm_rate": self.false_alarm_rate,
            "sentences": self.sentences,
            "decoding": self.decoding,
        }
        if self.encoder:
            saved["encoder"] = base64.b64encode(self.encoder.to_bytes()).decode()
            saved["unigrams"] = self.text.unigrams.tolist()
        elif self.text_is_stand_in:
            saved["text"] = {name: array.tolist() for name, array in self.text.arrays().items()}
        else:
            saved["text"] = None  # the bundle holds it
        if not self.encoder and self.held_out is not None:
            saved["held_out"] = self.held_out.tolist()
        write_json(path, saved)

    @classmethod
    def load(cls, path: Path, text: TrainingText | None) -> "Calibration":
        """Opens a calibration of any recipe. `text` is the bundle's training text, if any."""
        saved = read_json(path)
        try:
            check_version(str(path), saved.pop("version", None), VERSION)
            encoder = None
            stand_in = None
            if "held_out" in saved:
                saved["held_out"] = np.array(saved["held_out"], float)
            if "encoder" in saved:
                encoder = source_fit_from(base64.b64decode(saved.pop("encoder")))
                saved["held_out"] = encoder.held_out
                stand_in = TrainingText(encoder.sentence, np.array(saved.pop("unigrams"), np.int64))
            elif lists := saved.pop("text"):
                stand_in = _text_from_lists(lists)
            text = stand_in or text
            if text is None:
                raise SpaError(f"{path} belongs to another bundle.", "Run `spa calibrate` again.")
            calibration = cls(**saved, text=text, text_is_stand_in=bool(stand_in), encoder=encoder)
            calibration._check_whole()
        except _DAMAGE as error:
            raise SpaError(
                f"{path} is damaged ({error!r}).", "Delete it, and run `spa calibrate` again."
            ) from None
        return calibration

    def _check_whole(self) -> None:
        """Raises ValueError for a value, read from a file, that no fit could have given."""
        numbers = {"threshold": self.threshold}
        for name, scaling in self.features.items():
            for key in ("slope", "mean", "std", "weight"):
                numbers[f"{name}.{key}"] = scaling[key]
        for name, value in numbers.items():
            is_number = type(value) in (int, float) and math.isfinite(value)
            if not is_number or (name.endswith("std") and value <= 0):
                raise ValueError(f"{name} cannot be {value!r}")

        known = self.encoder.features if self.encoder else COMBINED_FEATURES
        has_known_features = self.features and set(self.features) <= set(known)
        if not has_known_features or not isinstance(self.decoding, dict):
            raise ValueError("its `features` or `decoding` are not ours")
        scores = self.held_out
        if scores is not None and (
            scores.ndim != 1 or not scores.size or not np.isfinite(scores).all()
        ):
            raise ValueError("its `held_out` is not a list of scores")
        unigrams = self.text.unigrams
        if not self.text.encoder.is_whole() or unigrams.ndim != 1 or unigrams.min() < 0:
            raise ValueError("its `text` is not whole")


def _random_halves(records: list[Record], rate: float) -> tuple[list[Record], list[Record]]:
    """Divides the distinct sentences that are not blank, or refuses if they are too few.

    The second half keeps the order of the text, which shows how alike neighbours are.
    """
    by_source = {
        tuple(record.source_ids): record for record in records if len(record.source_ids) > 1
    }
    distinct = list(by_source.values())
    least = 2 * max(LEAST_TO_FIT, scores_needed(rate))
    if len(distinct) < least:
        raise SpaError(
            f"A false-alarm rate of {rate} needs at least {least} distinct sentences, and there "
            f"are {len(distinct)}.",
            "A thousand or more give a steady rate.",
        )
    places = np.random.default_rng(0).permutation(len(distinct))
    first, second = np.split(places, [len(places) // 2])
    return [distinct[place] for place in first], [distinct[place] for place in sorted(second)]


def _text_from_lists(lists: dict[str, Any]) -> TrainingText:
    gaussian = EncoderGaussian(np.array(lists["mean"], float), np.array(lists["whitening"], float))
    return TrainingText(gaussian, np.array(lists["unigrams"], np.int64))


def load_fitted(folder: Path) -> tuple[TrainingText, Calibration | None]:
    """Opens what the workflow's calibration job leaves.

    There is no calibration if the validation set was too small for one.
    """
    text = TrainingText.load(folder / TRAINING_TEXT)
    if not (folder / CALIBRATION).exists():
        return text, None
    return text, Calibration.load(folder / CALIBRATION, text)
