"""Sources unlike the training text, on which a refit sees how far its teachers can disagree."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from spa_nmt.text.tokenizer import SpecialIds

_LEADING_IDS = 4  # most vocabularies keep their control tokens among so many first ids


@dataclass(frozen=True)
class UnusualSources:
    """Changes some of a batch's sources. All tensors are [sentences, positions], right-padded."""

    special: SpecialIds
    vocabulary_size: int  # of the source
    perturb: float = 0.0  # the share of sentences that get random tokens, at a rate drawn for each
    foreign: float = 0.0  # the share of sentences whose source is replaced by their target

    def __call__(self, sources: Tensor, targets: Tensor) -> Tensor:
        if self.perturb:
            sources = self._with_random_tokens(sources)
        if self.foreign:
            sources = self._with_targets_as_sources(sources, targets)
        return sources

    def _with_random_tokens(self, sources: Tensor) -> Tensor:
        """Draws from the whole vocabulary. A special token is neither replaced nor put in."""
        special = (self.special.pad, self.special.end, self.special.unknown)
        # In a sorted vocabulary the special tokens stand anywhere, with words before them.
        first_word = 1 + max((index for index in special if index < _LEADING_IDS), default=-1)
        rates, sentence_draws = torch.rand(2, len(sources), 1, device=sources.device)
        token_draws = torch.rand(sources.shape, device=sources.device)
        random_tokens = torch.randint_like(sources, first_word, self.vocabulary_size)
        is_replaced = (token_draws < rates) & (sentence_draws < self.perturb)
        for index in special:
            is_replaced &= (sources != index) & (random_tokens != index)
        return torch.where(is_replaced, random_tokens, sources)

    def _with_targets_as_sources(self, sources: Tensor, targets: Tensor) -> Tensor:
        """With separate vocabularies a target's ids spell nonsense, which serves as well."""
        width = max(sources.shape[1], targets.shape[1])
        sources = self._padded(sources, width)
        targets = self._padded(targets, width)
        targets = targets.masked_fill(targets >= self.vocabulary_size, self.special.unknown)
        is_chosen = torch.rand(len(sources), 1, device=sources.device) < self.foreign
        return torch.where(is_chosen, targets, sources)

    def _padded(self, sentences: Tensor, width: int) -> Tensor:
        return functional.pad(sentences, (0, width - sentences.shape[1]), value=self.special.pad)
