"""The random numbers with which a search draws its tokens at a temperature T.

The token with the largest logit + T g, for Gumbel noise g, is a draw from softmax(logits / T).
Rounding that differs between batches changes such a draw only if two tokens nearly tie. It would
change a draw by cumulative probabilities far more often, since it moves all their boundaries.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

WINDOWS = 1 << 20


class GumbelNoise:
    """One long row of noise. Each draw takes a window of it, which is quicker than fresh noise."""

    def __init__(self, seed: int, temperature: float, classes: int, device: torch.device) -> None:
        noise = np.random.default_rng(seed).gumbel(scale=temperature, size=WINDOWS + classes)
        self._windows = torch.from_numpy(noise).float().to(device).unfold(0, classes, 1)

    def draws(self, seeds: list[int], steps: int) -> "Draws":
        """Returns the noise of a batch that has one sample for each seed."""
        starts = np.stack(
            [np.random.default_rng(seed).integers(WINDOWS, size=steps) for seed in seeds]
        )
        return Draws(self._windows, torch.from_numpy(starts).to(self._windows.device))


@dataclass(frozen=True)
class Draws:
    """The noise of one batch."""

    windows: Tensor  # [WINDOWS, V], a view whose rows overlap
    starts: Tensor  # [samples, steps]

    def at(self, samples: Tensor, step: int) -> Tensor:
        """Returns the [n, V] noise of n samples at one step."""
        return self.windows[self.starts[samples, step]]
