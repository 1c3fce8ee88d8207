"""Sources unlike the training text, on which a refit sees how its teachers disagree away from home."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from spa_nmt.text.tokenizer import SpecialIds


@dataclass(frozen=True)
class Shifts:
    special: SpecialIds
    vocabulary_size: int  # of the source
    perturb: float = 0.0  # the share of sentences that get random tokens, at a rate drawn for each
    foreign: float = 0.0  # the share whose source is replaced by its own target

    def __call__(self, sources: Tensor, targets: Tensor) -> Tensor:
        """Both are [sentences, positions], padded on the right."""
        pad, end, unknown = self.special.pad, self.special.end, self.special.unknown
        if self.perturb:
            rate, chosen = torch.rand(2, len(sources), 1, device=sources.device)
            replaced = (torch.rand(sources.shape, device=sources.device) < rate) & (
                chosen < self.perturb
            )
            drawn = torch.randint_like(sources, max(end, unknown) + 1, self.vocabulary_size)
            sources = torch.where(
                replaced
                & (sources != pad)
                & (sources != end)
                & (sources != unknown)
                & (drawn != pad),
                drawn,
                sources,
            )
        if self.foreign:
            # With separate vocabularies, a target's ids spell nonsense in the source's, which serves as well.
            width = max(sources.shape[1], targets.shape[1])
            own, other = (
                functional.pad(x, (0, width - x.shape[1]), value=pad) for x in (sources, targets)
            )
            chosen = torch.rand(len(sources), 1, device=sources.device) < self.foreign
            sources = torch.where(
                chosen, other.masked_fill(other >= self.vocabulary_size, unknown), own
            )
        return sources
