"""Fits the scales on validation data: how a model's signals join in, offsets, and sound risks."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from spa_nmt.review.scale import LENGTHS, Scale, SoundRisks, risk_of
from spa_nmt.training.reviewer.objectives import disagreement

LEVELLED_RATE = 0.05  # the false-alarm rate that the offsets make equal
LEAST_FOR_OFFSET = 200  # sound pairs in a language
LANGUAGE_TRUST = 0.5  # a language's excess of alarms is partly its volunteers' real mistakes
SIGNALS_RATING_WEIGHT = 0.5


class SoundPairs(NamedTuple):
    features: np.ndarray
    words: np.ndarray  # in each source
    languages: np.ndarray  # empty for a pair that is to move no language's offset


def _minimised(loss: Callable[[Tensor], Tensor], start: Tensor) -> np.ndarray:
    parameters = start.clone().requires_grad_()
    optimiser = torch.optim.Adam([parameters], 0.05)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.0, 600)
    for _ in range(600):
        optimiser.zero_grad()
        loss(parameters).backward()
        optimiser.step()
        schedule.step()
    return parameters.detach().numpy()


def _with_ones(features: np.ndarray) -> np.ndarray:
    return np.column_stack([features, np.ones(len(features))])


def joining_weights(
    made: np.ndarray, wrong: np.ndarray, rated: np.ndarray, z_means: np.ndarray
) -> np.ndarray:
    """Returns the weights and bias of a logit that serves made errors and ratings at once."""
    centre = np.vstack([made, rated]).mean(0)
    spread = np.vstack([made, rated]).std(0)
    made_inputs = torch.from_numpy(_with_ones((made - centre) / spread))
    rated_inputs = torch.from_numpy(_with_ones((rated - centre) / spread))
    targets = torch.from_numpy(wrong.astype(float))

    def loss(weights: Tensor) -> Tensor:
        made_loss = functional.binary_cross_entropy_with_logits(made_inputs @ weights, targets)
        rated_loss = disagreement((rated_inputs @ weights).sigmoid(), torch.from_numpy(z_means))
        return made_loss + SIGNALS_RATING_WEIGHT * rated_loss + 1e-3 * weights.square().sum()

    fitted = _minimised(loss, torch.full((len(centre) + 1,), 0.01, dtype=torch.float64))
    slopes = fitted[:-1] / spread
    return np.append(slopes, fitted[-1] - slopes @ centre)


def _length_basis(words: np.ndarray) -> np.ndarray:
    """Returns how much of each length's offset each source gets."""
    log_words = np.log(words.clip(1))
    units = np.eye(len(LENGTHS))
    return np.column_stack([np.interp(log_words, np.log(LENGTHS), unit) for unit in units])


def _length_offsets(logits: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Fits the sound pairs' upper quantile by the pinball loss, as a curve that bends little."""
    observed = torch.from_numpy(logits)
    shares = torch.from_numpy(basis)

    def loss(levels: Tensor) -> Tensor:
        excess = observed - shares @ levels
        pinball = torch.maximum((1 - LEVELLED_RATE) * excess, -LEVELLED_RATE * excess).mean()
        return pinball + 1e-3 * levels.diff(n=2).square().sum()

    levels = _minimised(loss, torch.zeros(len(LENGTHS), dtype=torch.float64))
    return levels - (basis @ levels).mean()


def fit_scale(weights: np.ndarray, sound: SoundPairs) -> Scale:
    """Fits the offsets by length and then by language, and records the sound pairs' risks."""
    logits = _with_ones(sound.features) @ weights.T
    basis = _length_basis(sound.words)
    length_offsets = _length_offsets(logits[:, 0], basis)
    logits[:, 0] -= basis @ length_offsets
    overall = np.quantile(logits[:, 0], 1 - LEVELLED_RATE)
    language_offsets = {}
    for language in sorted(set(sound.languages) - {""}):
        members = sound.languages == language
        if LEAST_FOR_OFFSET <= members.sum() < len(members):
            excess = np.quantile(logits[members, 0], 1 - LEVELLED_RATE) - overall
            language_offsets[str(language)] = float(LANGUAGE_TRUST * excess)
            logits[members, 0] -= language_offsets[language]
    sound_risks = SoundRisks.of(risk_of(logits))
    return Scale(weights.tolist(), length_offsets.tolist(), language_offsets, sound_risks)
