"""Fits the network's severity again, so that a reversed meaning stands out from a free wording.

Training tells the severity nothing about sound pairs, though it sets the risk of those that look
wrong. This fit has few weights, and so uses the validation data, as the scales do.
"""

import numpy as np
import torch
from torch import Tensor

from spa_nmt.training.reviewer.network import Network, risk_from
from spa_nmt.training.reviewer.objectives import USUAL_SEVERITY, cross_entropy, disagreement
from spa_nmt.training.reviewer.validation import MADE, RATED, Validation

GRAVE_KINDS = ("negation", "opposite", "unrelated", "nonsense")
SOUND_WEIGHT = 3.0  # about the wrong examples that are made of a sound one
RATINGS_WEIGHT = 3.0
_PENALTY = 1e-4
_LEAST_SPREAD = 0.01


def refit_severity(network: Network, validation: Validation, summaries: np.ndarray) -> None:
    """Takes the network's summary of each validation case, and changes its second output."""
    spreads = summaries.std(0) + _LEAST_SPREAD
    inputs = torch.from_numpy(summaries / spreads)
    wrong = torch.from_numpy(network.logits_of(summaries)[:, 0])
    is_grave = np.isin(validation.kinds, GRAVE_KINDS)
    targets = torch.tensor(np.where(is_grave, 1, USUAL_SEVERITY * ~validation.is_sound)).float()
    counted = np.where(validation.is_sound, SOUND_WEIGHT, validation.parts == MADE)
    weights = wrong.sigmoid() * torch.tensor(counted).float()
    rated = [
        (
            torch.from_numpy(validation.is_from(RATED, pair)),
            torch.tensor([rating.z_mean for rating in ratings]),
        )
        for pair, ratings in validation.data.ratings.items()
    ]
    layer = torch.nn.Linear(inputs.shape[1], 1)
    for parameter in layer.parameters():
        torch.nn.init.zeros_(parameter)
    optimiser = torch.optim.LBFGS(layer.parameters(), max_iter=200, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        severity = layer(inputs)[:, 0]
        risk = risk_from(wrong, severity)
        rated_loss = torch.stack([disagreement(risk[rows], z_means) for rows, z_means in rated])
        total = cross_entropy(severity, targets, weights) + RATINGS_WEIGHT * rated_loss.mean()
        total = total + _PENALTY * layer.weight.square().sum()
        total.backward()
        return total

    optimiser.step(loss)
    output = network.comparison.pair_output
    output.weight.data[1] = layer.weight.data[0] / torch.from_numpy(spreads)
    output.bias.data[1] = layer.bias.data[0]
