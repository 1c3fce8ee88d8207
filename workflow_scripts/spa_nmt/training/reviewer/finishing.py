"""Makes the head that ships from a trained network and its predictions for the validation data."""

import tempfile
from dataclasses import replace
from itertools import repeat
from pathlib import Path

import numpy as np

from spa_nmt.common.hub import HubModel
from spa_nmt.common.progress import log
from spa_nmt.models.exporting import from_huggingface
from spa_nmt.review.head import Head
from spa_nmt.review.scale import Evidence, Scale, SoundRisks, risk_of
from spa_nmt.review.shares import PROSE_SHARES, PROSE_WORDS
from spa_nmt.training.reviewer.datasets import SIGNAL_LANGUAGES, SIGNAL_PAIR, is_scored
from spa_nmt.training.reviewer.examples import Example
from spa_nmt.training.reviewer.scales import LEVELLED_RATE, SoundPairs, fit_scale, joining_weights
from spa_nmt.training.reviewer.validation import JUDGED, RATED, Validation
from spa_nmt.training.reviewer.work import WorkFolder
from spa_nmt.translate.judging import signals_of
from spa_nmt.translate.translator import Translator

SIGNAL_MODEL = "google-t5/t5-small"
MODEL_WEIGHTS = (0.1, 0.2, 0.3, 0.5, 0.7, 1.0)  # that are tried beside the encoder's 1
_UNCHANGED = np.array([[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]])


def signal_places(validation: Validation) -> tuple[np.ndarray, np.ndarray]:
    """Returns the places of the made and of the rated cases that the model scores."""
    is_made = [is_scored(group) for group in validation.data.groups for _ in group.examples]
    is_rated = validation.is_from(RATED, SIGNAL_PAIR)
    return np.flatnonzero(is_made), np.flatnonzero(is_rated)


def model_signals(validation: Validation, work: WorkFolder) -> np.ndarray:
    """Returns the translating model's signals for the cases at `signal_places`."""
    places = np.concatenate(signal_places(validation))
    examples = [validation.cases[place].example for place in places]
    log.info(f"Scoring {len(examples):,} pairs with {SIGNAL_MODEL}")
    return work.array("signals", examples, lambda: _signal_features(examples))


def _signal_features(examples: list[Example]) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        bundle = Path(folder, "bundle")
        from_huggingface(HubModel.find(SIGNAL_MODEL), SIGNAL_LANGUAGES, None, bundle)
        rows = Translator.load(bundle, precision="int8").score(
            [example.source for example in examples], [example.translation for example in examples]
        )
    features = []
    for row in rows:
        signals = signals_of(row)
        assert signals is not None, "every example has words"
        features.append(signals.features())
    return np.stack(features)


def meaning_scale(validation: Validation, logits: np.ndarray) -> Scale:
    """The judged sets move no language's offset, since each is of one kind of text."""
    sound = validation.is_sound
    languages = np.where(validation.parts == JUDGED, "", validation.languages)
    return fit_scale(
        _UNCHANGED, SoundPairs(logits[sound], validation.words[sound], languages[sound])
    )


def with_scales(
    head: Head, validation: Validation, logits: np.ndarray, signals: np.ndarray
) -> Head:
    """Takes the network's logits for every validation case, and signals for `signal_places`."""
    is_sound = validation.is_sound
    words = validation.words
    meaning = meaning_scale(validation, logits)

    made, rated = signal_places(validation)
    scored = np.concatenate([made, rated])
    z_means = np.array([rating.z_mean for rating in validation.data.ratings[SIGNAL_PAIR]])
    sound = is_sound[scored]
    language = SIGNAL_LANGUAGES[1]

    def logits_by(scale: Scale, features: np.ndarray) -> np.ndarray:
        return np.array(list(map(scale.logits, features, words[scored], repeat(language))))

    made_signals, rated_signals = np.split(signals, [len(made)])
    wrong = joining_weights(made_signals, ~is_sound[made], rated_signals, z_means)
    sound_signals = SoundPairs(signals[sound], words[scored][sound], np.full(sound.sum(), language))
    # Only the encoder knows a severity. Without it, a surer fault is taken to be a worse one.
    model = fit_scale(np.stack([wrong, wrong / 2]), sound_signals)

    usual_logit = float(logits_by(model, signals)[sound, 0].mean())
    blends = []
    for model_weight in MODEL_WEIGHTS:
        blend = _blended(meaning, model, model_weight, usual_logit)
        risks = risk_of(logits_by(blend, np.hstack([logits[scored], signals])))
        blend = replace(blend, sound=SoundRisks.of(risks[sound]))
        made_risks, rated_risks = np.split(risks, [len(made)])
        caught = (made_risks[~is_sound[made]] > blend.sound.threshold(LEVELLED_RATE)).mean()
        correlation = -np.corrcoef(rated_risks, z_means)[0, 1]
        blends.append((caught + correlation, blend))
    _, both = max(blends, key=lambda scored_blend: scored_blend[0])
    scales: dict[Evidence, Scale] = {"meaning": meaning, "signals": model, "both": both}
    return replace(head, scales=scales, prose_levels=_prose_levels(validation, meaning, logits))


def _prose_levels(validation: Validation, meaning: Scale, logits: np.ndarray) -> tuple[float, ...]:
    """Returns the risk that each share of the sound sentences in the judged sets exceeds."""
    is_prose = (validation.parts == JUDGED) & (validation.words >= PROSE_WORDS)
    risks = validation.risks(meaning, logits)[is_prose & validation.is_sound]
    return tuple(np.quantile(risks, 1 - np.array(PROSE_SHARES)).tolist())


def _blended(meaning: Scale, model: Scale, model_weight: float, usual_logit: float) -> Scale:
    """Adds to the meaning's first logit a share of how far the model's is above its usual value."""
    wrong = [1.0, 0.0, *(model_weight * weight for weight in model.weights[0])]
    wrong[-1] -= model_weight * usual_logit
    severity = np.eye(len(wrong))[1].tolist()
    length_offsets = [
        first + model_weight * second
        for first, second in zip(meaning.length_offsets, model.length_offsets, strict=True)
    ]
    return replace(meaning, weights=[wrong, severity], length_offsets=length_offsets)
