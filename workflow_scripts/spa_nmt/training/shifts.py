"""Sources unlike the training text, on which a refit sees how its teachers disagree away from home."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from spa_nmt.corpus.dictionary import PAD, UNK


@dataclass(frozen=True)
class Shifts:
    types: int  # of the source vocabulary
    perturb: float = 0.0  # the share of sentences that get random tokens, at a rate drawn for each
    foreign: float = 0.0  # the share whose source is replaced by its own target

    def __call__(self, sources: Tensor, targets: Tensor) -> Tensor:
        """Both are [sentences, positions], padded on the right."""
        if self.perturb:
            rate, chosen = torch.rand(2, len(sources), 1, device=sources.device)
            replaced = (torch.rand(sources.shape, device=sources.device) < rate) & (chosen < self.perturb)
            sources = torch.where(replaced & (sources > UNK), torch.randint_like(sources, UNK + 1, self.types), sources)
        if self.foreign:
            # With separate vocabularies, a target's ids spell nonsense in the source's, which serves as well.
            width = max(sources.shape[1], targets.shape[1])
            own, other = (functional.pad(x, (0, width - x.shape[1]), value=PAD) for x in (sources, targets))
            chosen = torch.rand(len(sources), 1, device=sources.device) < self.foreign
            sources = torch.where(chosen, other.masked_fill(other >= self.types, UNK), own)
        return sources
