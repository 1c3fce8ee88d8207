"""Dropout for the CPU, where torch's spends a tenth of a small model's step on random numbers."""

import torch
from torch import Tensor

_LEVELS = 1 << 16  # the values that one 16-bit draw can take


def quick_dropout(x: Tensor, rate: float) -> Tensor:
    """Takes four decisions from each 64 random bits.

    They come from torch's generator, which the trainer seeds at each update.
    """
    dropped_levels = min(round(rate * _LEVELS), _LEVELS - 1)
    bits = torch.empty((x.numel() + 3) // 4, dtype=torch.int64).random_(-(1 << 63), None)
    draws = bits.view(torch.int16)[: x.numel()].view(x.shape).float()
    is_kept = draws.ge_(dropped_levels - _LEVELS // 2)  # the draws are signed
    return x * is_kept.mul_(_LEVELS / (_LEVELS - dropped_levels)).to(x.dtype)
