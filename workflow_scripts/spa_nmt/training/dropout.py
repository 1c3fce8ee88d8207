"""Dropout for the CPU, where torch's spends a tenth of a small model's step on random numbers."""

import torch
from fairseq.modules import FairseqDropout
from torch import Tensor

_LEVELS = 1 << 16


class QuickDropout(FairseqDropout):
    """Takes four decisions from each 64 random bits of torch's generator, which fairseq seeds at each update."""

    def forward(self, x: Tensor, inplace: bool = False) -> Tensor:
        if not (self.training and self.p):
            return x
        dropped = min(round(self.p * _LEVELS), _LEVELS - 1)
        bits = torch.empty((x.numel() + 3) // 4, dtype=torch.int64).random_(-(1 << 63), None)
        draws = bits.view(torch.int16)[: x.numel()].view(x.shape).float()
        return x * draws.ge_(dropped - _LEVELS // 2).mul_(_LEVELS / (_LEVELS - dropped)).to(x.dtype)


def use_quick_dropout(model: torch.nn.Module) -> None:
    for module in model.modules():
        if type(module) is FairseqDropout:
            module.__class__ = QuickDropout
