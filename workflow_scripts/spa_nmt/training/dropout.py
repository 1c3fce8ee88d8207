"""Dropout for the CPU, where torch's spends a tenth of a small model's step on random numbers."""

import torch
from fairseq.modules import FairseqDropout
from torch import Tensor

_LEVELS = 1 << 16


def quick_dropout(x: Tensor, rate: float) -> Tensor:
    """Takes four decisions from each 64 random bits of torch's generator, which fairseq seeds at each update."""
    dropped = min(round(rate * _LEVELS), _LEVELS - 1)
    bits = torch.empty((x.numel() + 3) // 4, dtype=torch.int64).random_(-(1 << 63), None)
    draws = bits.view(torch.int16)[: x.numel()].view(x.shape).float()
    return x * draws.ge_(dropped - _LEVELS // 2).mul_(_LEVELS / (_LEVELS - dropped)).to(x.dtype)


class QuickDropout(FairseqDropout):
    def forward(self, x: Tensor, inplace: bool = False) -> Tensor:
        return quick_dropout(x, self.p) if self.training and self.p else x


def use_quick_dropout(model: torch.nn.Module) -> None:
    for module in model.modules():
        if type(module) is FairseqDropout:
            module.__class__ = QuickDropout
