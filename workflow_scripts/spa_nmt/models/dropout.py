"""Monte Carlo dropout, as a number of fixed networks that each leave out some units.

Each such network is a sample. Its mask depends on the seed, the site in the network and the token's
position, and not on the sentence. So a sentence's samples are the same in any batch, and scoring
under a sample uses the very network that decoded under it.
"""

import math
import zlib

import numpy as np
import torch
from torch import Tensor

BLOCK_POSITIONS = 32  # drawn from one random stream, so a longer table begins as a shorter one does


class Masks:
    """All the samples' masks, each drawn when it is first needed."""

    def __init__(self, samples: int, seed: int, device: torch.device) -> None:
        self.samples = samples
        self._seed = seed
        self._device = device
        self._tables: dict[str, Tensor] = {}

    def table(self, site: str, rate: float, width: int, positions: int) -> Tensor:
        """Says whether each unit at a site is kept: [samples, at least `positions`, width]."""
        if site not in self._tables or self._tables[site].shape[1] < positions:
            blocks = []
            for block in range(math.ceil(positions / BLOCK_POSITIONS)):
                random = np.random.default_rng([self._seed, zlib.crc32(site.encode()), block])
                blocks.append(random.random((self.samples, BLOCK_POSITIONS, width)) >= rate)
            self._tables[site] = torch.from_numpy(np.concatenate(blocks, 1)).to(self._device)
        return self._tables[site]


class Dropout:
    """The dropout of one batch, whose row b runs under the sample `samples[b]`."""

    in_attention = False  # whether attention weights are dropped too

    def __init__(self, masks: Masks, samples: Tensor) -> None:
        self._masks = masks
        self._samples = samples

    def keep(self, rows: Tensor) -> "Dropout":
        """Returns the dropout of the rows with these indices."""
        return Dropout(self._masks, self._samples[rows])

    def __call__(self, x: Tensor, site: str, rate: float, positions: slice) -> Tensor:
        """Drops units of `x`, which is [B, positions, width], or [B, K, width] at one position."""
        is_kept = self._masks.table(site, rate, x.shape[-1], positions.stop)[:, positions]
        factors = is_kept.to(x.dtype) / (1 - rate)
        return x * factors[self._samples]
