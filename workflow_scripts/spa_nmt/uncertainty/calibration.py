"""`ood_score`, and the conformal threshold behind `flagged`."""

import base64
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from spa_nmt.common.artefacts import CALIBRATION, TRAINING_TEXT
from spa_nmt.common.errors import SpaError, check_version
from spa_nmt.common.files import atomic, read_json, write_json
from spa_nmt.records import Record
from spa_nmt.uncertainty.distance import EncoderGaussian
from spa_nmt.uncertainty.encoder_fit import FEATURES, EncoderFit

VERSION = 2  # only for the `encoder` recipe; a `combined` one stays at 1
RECIPES = ("combined", "encoder")
WEIGHTS = {"TU": 1.0, "KU": 1.0, "mahalanobis": 1.0, "unigram_surprisal": 1.0}
LENGTH_ADJUSTED = (
    "mahalanobis",
)  # a mean over more tokens lies nearer the centre, whatever they are
LEAST_TO_FIT = 20


@dataclass(frozen=True)
class TrainingText:
    """What the training sources look like."""

    encoder: EncoderGaussian
    unigrams: np.ndarray  # a count for each source id

    def save(self, path: Path) -> None:
        with atomic(path) as partial:
            partial.write_bytes(save({**vars(self.encoder), "unigrams": self.unigrams}))

    @classmethod
    def load(cls, path: Path) -> "TrainingText":
        arrays = load_file(path)
        return cls(EncoderGaussian(arrays["mean"], arrays["whitening"]), arrays["unigrams"])


def unigram_surprisal(ids: list[int], counts: np.ndarray) -> float:
    """The mean of -ln p(token), with one added to every count."""
    return float(np.log(counts.sum() + len(counts)) - np.log(counts[ids] + 1).mean())


def _features(record: Record, text: TrainingText) -> dict[str, float]:
    """The logarithm of each thing that this model has; but the token distance, which can be negative, as it is."""
    values = {
        "TU": record.best.mean("TU"),
        "KU": record.best.mean("KU"),
        "mahalanobis": float(text.encoder.distance(record.encoder_mean)),
        "unigram_surprisal": unigram_surprisal(record.source_ids, text.unigrams),
    }
    logs = {name: math.log(max(value, 1e-8)) for name, value in values.items() if value is not None}
    return (
        logs if record.token_distance is None else logs | {"token_distance": record.token_distance}
    )


def conformal_threshold(scores: list[float], false_alarm_rate: float) -> float:
    """The ceil((n + 1)(1 - rate))-th smallest score: a new one from the same source exceeds it at most that often."""
    return sorted(scores)[math.ceil((len(scores) + 1) * (1 - false_alarm_rate) - 1e-9) - 1]


def check_rate(rate: float) -> None:
    if not 1e-6 <= rate < 1:
        raise SpaError(
            f"The false-alarm rate must lie between 0 and 1, as 0.05 does; {rate} does not."
        )


def least_sentences(false_alarm_rate: float) -> int:
    return 2 * max(LEAST_TO_FIT, math.ceil(1 / false_alarm_rate))


@dataclass(frozen=True)
class Calibration:
    """ood_score = sum of weight * (ln feature - slope * ln source length - mean) / std."""

    features: dict[str, dict[str, float]]
    threshold: float
    false_alarm_rate: float
    sentences: int  # that set the threshold
    decoding: dict[str, Any]
    text: TrainingText
    own_text: bool  # whether `text` comes from the calibration text, for want of the training text
    encoder: EncoderFit | None = None  # with the `encoder` recipe

    def score(self, record: Record) -> float:
        return _combined(record, self.text, self.features)

    @classmethod
    def fit(
        cls,
        records: list[Record],
        rate: float,
        decoding: dict[str, Any],
        text: TrainingText | None,
        unigrams: np.ndarray,
    ) -> "Calibration":
        """One random half of the distinct sentences fits the score, and the other sets the threshold."""
        check_rate(rate)
        distinct = list(
            {
                tuple(record.source_ids): record for record in records if len(record.source_ids) > 1
            }.values()
        )
        if len(distinct) < least_sentences(rate):
            raise SpaError(
                f"A false-alarm rate of {rate} needs at least {least_sentences(rate)} distinct sentences, "
                f"and there are {len(distinct)}. A thousand or more give a steady rate."
            )
        shuffled = [
            distinct[place] for place in np.random.default_rng(0).permutation(len(distinct))
        ]
        fitting, held_out = shuffled[: len(shuffled) // 2], shuffled[len(shuffled) // 2 :]
        if text:
            values = [_features(record, text) for record in fitting]
        else:
            # A Gaussian finds its own sentences too near, so each is measured by one fitted without it.
            folds = [
                _text_of([r for n, r in enumerate(fitting) if n % 5 != fold], unigrams)
                for fold in range(5)
            ]
            values = [_features(record, folds[n % 5]) for n, record in enumerate(fitting)]
        weights = {name: weight for name, weight in WEIGHTS.items() if name in values[0]}
        features = {}
        lengths = np.log([len(record.source_ids) for record in fitting])
        for name, weight in weights.items():
            column = np.array([own[name] for own in values])
            slope = (
                np.polyfit(lengths, column, 1)[0]
                if name in LENGTH_ADJUSTED and np.ptp(lengths)
                else 0.0
            )
            column -= slope * lengths
            features[name] = {"slope": slope, "mean": column.mean(), "std": max(column.std(), 1e-6)}
            features[name]["weight"] = weight / sum(weights.values())
        used = text or _text_of(fitting, unigrams)
        threshold = conformal_threshold(
            [_combined(record, used, features) for record in held_out], rate
        )
        return cls(features, threshold, rate, len(held_out), decoding, used, text is None)

    @classmethod
    def of_encoder(
        cls, fit: EncoderFit, rate: float, decoding: dict[str, Any], unigrams: np.ndarray
    ) -> "Calibration":
        check_rate(rate)
        if len(fit.held_out) < math.ceil(1 / rate):
            raise SpaError(
                f"A false-alarm rate of {rate} needs {math.ceil(1 / rate)} sentences to set its threshold, and "
                f"{len(fit.held_out)} were set aside for that. Give more: a thousand or more give a steady rate."
            )
        features = {
            name: {"slope": 0.0, "mean": mean, "std": std, "weight": 1 / len(FEATURES)}
            for name, (mean, std) in zip(FEATURES, fit.scaling.T.tolist(), strict=True)
        }
        threshold, text = (
            conformal_threshold(fit.held_out.tolist(), rate),
            TrainingText(fit.sentence, unigrams),
        )
        return cls(
            features,
            threshold,
            rate,
            len(fit.held_out),
            {"precision": decoding["precision"]},
            text,
            True,
            fit,
        )

    def _checked(self) -> "Calibration":
        numbers = {"threshold": self.threshold}
        numbers |= {
            f"{name}.{key}": own[key]
            for name, own in self.features.items()
            for key in ("slope", "mean", "std", "weight")
        }
        for name, value in numbers.items():
            if (
                type(value) not in (int, float)
                or not math.isfinite(value)
                or (name.endswith("std") and value <= 0)
            ):
                raise ValueError(f"{name} cannot be {value!r}")
        known = set(FEATURES if self.encoder else WEIGHTS)
        if (
            not self.features
            or not self.features.keys() <= known
            or not isinstance(self.decoding, dict)
        ):
            raise ValueError("its `features` or `decoding` are not ours")
        mean, whitening = self.text.encoder.mean, self.text.encoder.whitening
        finite = (
            np.isfinite(mean).all()
            and np.isfinite(whitening).all()
            and self.text.unigrams.min() >= 0
        )
        if not finite or whitening.shape != mean.shape * 2 or self.text.unigrams.ndim != 1:
            raise ValueError("its `text` is not whole")
        return self

    def save(self, path: Path) -> None:
        fields = {
            name: value
            for name, value in vars(self).items()
            if name not in ("text", "own_text", "encoder")
        }
        if self.encoder:
            fields |= {"encoder": base64.b64encode(self.encoder.to_bytes()).decode()}
            write_json(
                path, {"version": VERSION, **fields, "unigrams": self.text.unigrams.tolist()}
            )
            return
        arrays = {**vars(self.text.encoder), "unigrams": self.text.unigrams}
        own = {name: array.tolist() for name, array in arrays.items()} if self.own_text else None
        write_json(path, {"version": 1, **fields, "text": own})

    @classmethod
    def load(cls, path: Path, text: TrainingText | None) -> "Calibration":
        saved = read_json(path)
        try:
            check_version(str(path), saved.pop("version", None), VERSION)
            if "encoder" in saved:
                fit = EncoderFit.from_bytes(base64.b64decode(saved.pop("encoder")))
                text = TrainingText(fit.sentence, np.array(saved.pop("unigrams"), np.int64))
                return cls(**saved, text=text, own_text=True, encoder=fit)._checked()
            if own := saved.pop("text"):
                text = TrainingText(
                    EncoderGaussian(
                        np.array(own["mean"], float), np.array(own["whitening"], float)
                    ),
                    np.array(own["unigrams"], np.int64),
                )
            if text is None:
                raise SpaError(f"{path} belongs to another bundle. Run `spa calibrate` again.")
            return cls(**saved, text=text, own_text=bool(own))._checked()
        except (
            KeyError,
            TypeError,
            AttributeError,
            ValueError,
            OverflowError,
            SafetensorError,
        ) as error:
            raise SpaError(
                f"{path} is damaged ({error!r}). Delete it, and run `spa calibrate` again."
            ) from None


def load_fitted(folder: Path) -> tuple[TrainingText, Calibration | None]:
    """What a calibration job leaves. There is no calibration if the validation set was too small."""
    text = TrainingText.load(folder / TRAINING_TEXT)
    return text, Calibration.load(folder / CALIBRATION, text) if (
        folder / CALIBRATION
    ).exists() else None


def _text_of(records: list[Record], unigrams: np.ndarray) -> TrainingText:
    return TrainingText(
        EncoderGaussian.fit(np.stack([record.encoder_mean for record in records])), unigrams
    )


def _combined(record: Record, text: TrainingText, features: dict[str, dict[str, float]]) -> float:
    """A feature that other decoding settings do not give counts as typical."""
    values, length = _features(record, text), math.log(len(record.source_ids))
    present = ((values[name], feature) for name, feature in features.items() if name in values)
    return float(
        sum(
            f["weight"] * (value - f["slope"] * length - f["mean"]) / f["std"]
            for value, f in present
        )
    )
