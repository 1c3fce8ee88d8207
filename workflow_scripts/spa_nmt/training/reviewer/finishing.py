"""Makes the head that ships from a trained network and its predictions for the validation data."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from spa_nmt.data.hub import HubModel
from spa_nmt.models.exporting import from_huggingface
from spa_nmt.review.head import Head
from spa_nmt.review.scale import Evidence, Scale
from spa_nmt.segments.words import count_words
from spa_nmt.training.reviewer.datasets import SIGNAL_LANGUAGES, SIGNAL_PAIR, Dataset, is_scored
from spa_nmt.training.reviewer.examples import SOUND, Example
from spa_nmt.training.reviewer.scales import SoundPairs, fit_scale, joining_weights
from spa_nmt.translate.judging import signals_of
from spa_nmt.translate.translator import Translator

SIGNAL_MODEL = "google-t5/t5-small"
_UNCHANGED = np.array([[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]])


def validation_examples(validation: Dataset) -> list[Example]:
    """Lists the made examples and then the rated ones, in the order of all arrays here."""
    made = [example for group in validation.groups for example in group.examples]
    ratings = [rating for listed in validation.ratings.values() for rating in listed]
    return [*made, *(Example("rated", rating.source, rating.translation) for rating in ratings)]


def signal_places(validation: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Returns the places of the made and of the rated examples that the model scores."""
    is_made = [is_scored(group) for group in validation.groups for _ in group.examples]
    is_rated = [pair == SIGNAL_PAIR for pair, listed in validation.ratings.items() for _ in listed]
    return np.flatnonzero(is_made), len(is_made) + np.flatnonzero(is_rated)


def signal_features(examples: list[Example]) -> np.ndarray:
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


def with_scales(head: Head, validation: Dataset, logits: np.ndarray, signals: np.ndarray) -> Head:
    """Takes the network's logits for every validation example, and signals for `signal_places`."""
    examples = validation_examples(validation)
    is_sound = np.array([example.kind == SOUND for example in examples])
    words = np.array([count_words(example.source) for example in examples])
    languages = np.array([group.languages[1] for group in validation.groups])
    meaning = fit_scale(_UNCHANGED, SoundPairs(logits[is_sound], words[is_sound], languages))

    made, rated = signal_places(validation)
    z_means = np.array([rating.z_mean for rating in validation.ratings[SIGNAL_PAIR]])
    sound = is_sound[made]

    def joined_scale(features: np.ndarray, reads_meaning: bool) -> Scale:
        made_features, rated_features = np.split(features, [len(made)])
        wrong = joining_weights(made_features, ~sound, rated_features, z_means)
        # Only the encoder knows a severity. Without it, a surer fault is taken to be a worse one.
        severity = np.eye(len(wrong))[1] if reads_meaning else wrong / 2
        weights = np.stack([wrong, severity])
        # One model's language pair says nothing of the others, so they keep the encoder's offsets.
        carried = float(weights[0, 0]) if reads_meaning else 0.0
        offsets = {
            language: carried * offset
            for language, offset in meaning.language_offsets.items()
            if reads_meaning
        }
        german = np.full(sound.sum(), SIGNAL_LANGUAGES[1])
        sound_pairs = SoundPairs(made_features[sound], words[made][sound], german)
        return fit_scale(weights, sound_pairs, offsets)

    both = np.hstack([logits[np.concatenate([made, rated])], signals])
    scales: dict[Evidence, Scale] = {
        "meaning": meaning,
        "signals": joined_scale(signals, reads_meaning=False),
        "both": joined_scale(both, reads_meaning=True),
    }
    return replace(head, scales=scales)
