"""Monte Carlo dropout as N fixed networks, each with some units left out.

A mask depends on the seed, the sample, the place in the network and the position, and not on the sentence.
So a sentence's samples are the same in any batch, and scoring under sample i uses the network that decoded it.
"""

import zlib

import numpy as np
import torch
from torch import Tensor

_BLOCK = 32  # positions drawn at once


class Masks:
    def __init__(self, samples: int, seed: int, device: torch.device) -> None:
        self.samples = samples
        self._seed, self._device = seed, device
        self._tables: dict[str, Tensor] = {}

    def table(self, site: str, rate: float, width: int, positions: int) -> Tensor:
        """Whether each unit is kept, [N, at least `positions`, width]."""
        table = self._tables.get(site)
        if table is None or table.shape[1] < positions:
            streams = [
                [self._seed, zlib.crc32(site.encode()), block]
                for block in range(-(-positions // _BLOCK))
            ]
            draws = [
                np.random.default_rng(s).random((self.samples, _BLOCK, width)) >= rate
                for s in streams
            ]
            table = self._tables[site] = torch.from_numpy(np.concatenate(draws, 1)).to(self._device)
        return table


class Dropout:
    """The masks of one batch, whose row b runs sample `sample[b]`."""

    in_attention = False  # whether attention weights are dropped too

    def __init__(self, masks: Masks, sample: Tensor) -> None:
        self._masks, self._sample = masks, sample

    def keep(self, rows: Tensor) -> "Dropout":
        return Dropout(self._masks, self._sample[rows])

    def __call__(self, x: Tensor, site: str, rate: float, positions: slice) -> Tensor:
        """x is [B, positions, width], or [B, beam, width] at one position."""
        kept = self._masks.table(site, rate, x.shape[-1], positions.stop)[:, positions]
        return x * (kept.to(x.dtype) / (1 - rate))[self._sample]
